import { fileURLToPath } from "node:url";
import { command, usageError } from "../command.ts";
import { print, printJson } from "../output.ts";

export default command({
  usage: "[--explain] -- COMMAND [ARGUMENT...]",
  options: { explain: { help: "Print what the command could read, write and reach, and run nothing" } },
  args: [0, 1000],
  details: [
    "The command can write to the workspace if the contract admits reversible changes, and reach the hosts in",
    "allowedEgress. Remit's home, your own folder and denied files are hidden. A coding agent's hooks are answered",
    "from outside. The exit code is the command's.",
  ].join("\n"),
  async run({ options, args, rest, open }) {
    const [program] = rest;
    if (args.length > 0 || (!program && !options.explain))
      throw usageError("the command goes after --", `as in \`remit sandbox -- ${args.join(" ") || "npm test"}\``);
    const { core } = await open("config");
    const { confinementFor, runSession } = await import("../../runtime/sandbox/session.ts");
    if (options.explain) {
      const { env, egress, hidden, readable, writable, frozen } = await confinementFor(core, program ?? "sh");
      const plan = { hidden, readable, writable, frozen, hosts: egress.flat(), variables: Object.keys(env).sort() };
      if (options.json) return void printJson(plan);
      const { visible } = await import("../../formats/text.ts");
      for (const [name, list] of Object.entries(plan))
        print(visible(`${name}:\n  ${[...new Set(list)].join("\n  ") || "none"}`));
      return 0;
    }
    const { knownAgent } = await import("../../tools/sandbox/agents.ts");
    const hosts = knownAgent(program ?? "")?.hosts;
    if (hosts && !(await core.policy())?.contract.authority.allowedEgress?.length)
      throw usageError(
        `${program} could not reach its model, as the sandbox has no network`,
        `add allowedEgress: [${hosts.join(", ")}] to contract.authority, with the other hosts that it needs`,
      );
    const stop = new AbortController();
    for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(name, () => stop.abort());
    return runSession(core, rest, fileURLToPath(new URL("../remit.js", import.meta.url)), stop.signal);
  },
});
