import { BY_OPTION, command, personAt } from "../command.ts";
import { oneLine, print, printJson } from "../output.ts";

export default command({
  usage: "RUN",
  args: [1, 1],
  options: BY_OPTION,
  async run({ args: [runId = ""], options, open }) {
    const run = await (await open()).run(runId);
    await run.stop(personAt(options));
    if (options.json) printJson(await run.summary());
    else print(`Run ${oneLine(run.id)} is ${run.state}.`);
  },
});
