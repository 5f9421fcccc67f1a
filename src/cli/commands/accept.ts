import { findConfig, noConfig } from "../../config/file.ts";
import { RemitError } from "../../formats/errors.ts";
import { quote } from "../../formats/text.ts";
import { BY_OPTION, command, personAt } from "../command.ts";
import { oneLine, paint, print, printJson } from "../output.ts";

export default command({
  usage: ["", "TOOL...", "--all"],
  args: [0, Number.POSITIVE_INFINITY],
  options: { ...BY_OPTION, all: { help: "Accept every change" } },
  details:
    "The gateway holds a tool whose definition is not the pinned one. With no name, this shows each change,\nand at a terminal asks about it.",
  async run({ args, options, open }) {
    const configPath = findConfig(options.config);
    if (!configPath) throw noConfig();
    const { acceptTool, diffOf, heldTools } = await import("../../doors/mcp/accept.ts");
    const { core } = await open();
    const held = await heldTools(core, configPath);
    const unknown = args.find((name) => !held.some((pin) => pin.name === name));
    if (unknown !== undefined) {
      throw new RemitError("NOT_FOUND", `no change of ${quote(unknown)} is held`, {
        hint: "`remit accept` lists those that are",
      });
    }
    const decided = args.length > 0 || options.all === true;
    const asks = !decided && !options.json && process.stdin.isTTY && held.length > 0;
    const prompter = asks ? new (await import("../ask.ts")).Prompter() : undefined;
    const report: object[] = [];
    try {
      for (const pin of held.filter(({ name }) => args.length === 0 || args.includes(name))) {
        const diff = diffOf(pin);
        if (!options.json) {
          print(paint("bold", `${pin.name}, of the server ${pin.server}`));
          for (const line of diff) print(paint(line[0] === "+" ? "green" : line[0] === "-" ? "red" : "dim", line));
        }
        const accepted = decided || /^y(?:es)?$/i.test((await prompter?.ask("Accept it? [y/N] ")) ?? "");
        if (accepted) await acceptTool(core, configPath, pin, personAt(options));
        report.push({ tool: pin.name, server: pin.server, diff, accepted });
        if (!options.json)
          print(
            accepted ? `Accepted ${oneLine(pin.name)}.\n` : `It stays held until: remit accept ${oneLine(pin.name)}\n`,
          );
      }
    } finally {
      prompter?.close();
    }
    if (options.json) printJson(report);
    else if (held.length === 0) print("No tool is held.");
  },
});
