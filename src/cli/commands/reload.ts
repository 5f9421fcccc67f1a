import { BY_OPTION, command, personAt } from "../command.ts";
import { oneLine, print, printJson } from "../output.ts";

export default command({
  usage: "RUN",
  args: [1, 1],
  options: BY_OPTION,
  details:
    "A changed config tightens a run at once, but widens it only after this. It reads the file that the run\nwas started with, or the one that --config names.",
  async run({ args: [runId = ""], options, open }) {
    const remit = await open(options.config ? "config" : undefined);
    const found = await remit.run(runId);
    const run = options.config ? await remit.startRun({ runId: found.id }) : found;
    const changed = await run.reload(personAt(options));
    if (options.json) printJson({ runId: run.id, changed });
    else print(changed ? `Run ${oneLine(run.id)} now works under the changed config.` : "The config has not changed.");
  },
});
