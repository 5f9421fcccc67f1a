import { nearest, quote } from "../../formats/text.ts";
import { MEMORY_TYPES } from "../../tools/memory/entries.ts";
import { BY_OPTION, command, numberOption, personAt, usageError } from "../command.ts";
import { oneLine, print, printJson, printTable } from "../output.ts";

const ACTIONS = ["list", "show", "confirm", "correct", "delete", "export"];

export default command({
  usage: ["[list [WORDS...]]", "show ID", "confirm ID...", "correct ID TEXT", "delete ID...", "export"],
  args: [0, 1000],
  options: {
    scope: { value: "NAME", help: "Only this scope" },
    type: { value: "TYPE", help: `Only this type: ${MEMORY_TYPES.join(", ")}` },
    run: { value: "ID", help: "Only what this run proposed" },
    untrusted: { help: "Only what waits for a person" },
    limit: { value: "N", help: "How many to list. Default: 1000" },
    ...BY_OPTION,
  },
  details:
    "What an exposed run proposes is untrusted, and exposes each run that recalls it, until you confirm or correct it.",
  async run({ options, args: [action = "list", ...args], open }) {
    if (!ACTIONS.includes(action)) {
      const meant = nearest(action, ACTIONS);
      throw usageError(
        `remit memory cannot ${quote(action)}`,
        meant ? `did you mean ${meant}?` : `it can ${ACTIONS.join(", ")}`,
      );
    }
    const { scope, type, run: runId } = options;
    if (type !== undefined && !MEMORY_TYPES.some((known) => known === type))
      throw usageError(`--type is one of ${MEMORY_TYPES.join(", ")}`);
    const filter = { scope, type, runId, trusted: options.untrusted ? false : undefined, query: args.join(" ") };
    const { memory } = await open();
    if (action === "export") return printJson(await memory.export(filter));
    if (action === "list") {
      const found = await memory.list({ ...filter, limit: Math.floor(numberOption("limit", options.limit) ?? 1000) });
      if (options.json) return printJson(found);
      if (found.length === 0) return print("No memories.");
      const rows = found.map(({ id, scope, type, trusted, expiresAt, text }) => {
        return [id, scope, type, trusted ? "yes" : "no", expiresAt.slice(0, 10), oneLine(text, 70)];
      });
      return printTable([["MEMORY", "SCOPE", "TYPE", "TRUSTED", "EXPIRES", "TEXT"], ...rows]);
    }
    const [id, ...words] = args;
    if (id === undefined) throw usageError(`remit memory ${action} needs a memory's id`, "`remit memory` lists them");
    if (action === "show") return printJson(await memory.get(id));
    const person = personAt(options);
    const ids = action === "correct" ? [id] : [...new Set(args)];
    for (const each of ids) await memory.get(each);
    for (const each of ids) {
      if (action === "correct") await memory.correct(each, words.join(" "), person);
      else await (action === "confirm" ? memory.confirm(each, person) : memory.delete(each, person));
    }
    const done = `${action.replace(/e$/, "")}ed`;
    return options.json ? printJson({ [done]: ids }) : print(ids.map((each) => `${each} ${done}`).join("\n"));
  },
});
