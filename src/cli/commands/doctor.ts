import { command } from "../command.ts";
import { oneLine, paint, print, printJson } from "../output.ts";

export default command({
  usage: "[HOST]",
  args: [0, 1],
  details:
    "Runs each installed hook as its host would, with a call that must be denied and an event that cannot be read.\nExits 1 if either would let a tool run, or if no hook is installed.",
  async run({ options, args, open }) {
    const { hostNamed } = await import("../../doors/hooks/answer.ts");
    const { examine } = await import("../../doors/hooks/doctor.ts");
    const { projectFolder } = await import("../../doors/hooks/install.ts");
    const hosts = args.length > 0 ? args.map((name) => hostNamed(name)) : undefined;
    const findings = await examine(await open(), await projectFolder(options.config), hosts);
    if (options.json) printJson(findings);
    else if (findings.length === 0) print(`No hook is installed here: run \`remit install ${args[0] ?? "HOST"}\`.`);
    for (const { host, file, problems } of options.json ? [] : findings) {
      const verdict = problems.length === 0 ? paint("green", "a denial blocks") : paint("red", "not safe");
      print(`${host}: ${verdict} (${oneLine(file)})`);
      for (const problem of problems) print(`  ${oneLine(problem)}`);
      if (problems.length > 0) print(`  Repair that, or run \`remit install ${host}\` again.`);
      else if (host === "codex")
        print("  Codex runs it only once you have accepted it in /hooks, which cannot be checked from here.");
    }
    return findings.length > 0 && findings.every(({ problems }) => problems.length === 0) ? 0 : 1;
  },
});
