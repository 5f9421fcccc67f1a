import { existsSync, writeFileSync } from "node:fs";
import { RemitError } from "../../formats/errors.ts";
import { visible } from "../../formats/text.ts";
import { command } from "../command.ts";
import { oneLine, print, printJson } from "../output.ts";

export default command({
  usage: "RUN [--out FILE]",
  args: [1, 1],
  options: { out: { value: "FILE", help: "Write the draft to a new file, beside the config. Default: print it" } },
  details:
    "It narrows the run's config to the tools, effects, hosts and amounts that the run used, and ends observe mode.",
  async run({ args: [runId = ""], options: { out, json }, open }) {
    if (out !== undefined && existsSync(out)) throw new RemitError("CONFLICT", `${out} exists, and was not changed`);
    const { suggestConfig } = await import("../../doors/mcp/setup/suggest.ts");
    const draft = await suggestConfig(await (await open()).run(runId));
    const text = draft.toString({ lineWidth: 120 });
    if (out !== undefined) writeFileSync(out, text, { flag: "wx" });
    if (json) printJson(draft.toJS());
    else if (out === undefined) print(visible(text.trimEnd()));
    else print(`Wrote ${oneLine(out)}. Read it, then put it in place of the config.`);
  },
});
