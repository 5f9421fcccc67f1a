import { basename } from "node:path";
import { command, numberOption } from "../command.ts";
import { oneLine, print, printJson, printTable, span } from "../output.ts";

export default command({
  usage: "[--open] [--limit N]",
  options: {
    open: { help: "Only runs that have not ended" },
    limit: { value: "N", help: "How many, newest first. Default: 50" },
  },
  async run({ options, open }) {
    const runs = await (await open()).runs({
      open: options.open,
      limit: Math.floor(numberOption("limit", options.limit) ?? 50),
    });
    if (options.json) return printJson(runs);
    if (runs.length === 0) return print("No runs yet.");
    printTable([
      ["RUN", "STATE", "FOLDER", "CALLS", "ACTIVE", "OBJECTIVE"],
      ...runs.map((run) => [
        run.id,
        run.state,
        basename(run.workspace),
        String(run.spent.toolCalls),
        `${span(Date.now() - Date.parse(run.activeAt))} ago`,
        oneLine(run.objective, 50),
      ]),
    ]);
  },
});
