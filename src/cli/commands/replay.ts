import { plural, visible } from "../../formats/text.ts";
import { replay } from "../../runtime/evidence/replay.ts";
import { command } from "../command.ts";
import { oneLine, paint, print, printJson } from "../output.ts";

const VERDICTS = { allow: "allowed", step_up: "asked", deny: "denied" };

export default command({
  usage: "RUN [--config FILE]",
  args: [1, 1],
  options: {
    all: { help: "List the decisions that stay the same too" },
    strict: { help: "With --config, exit 1 if any decision would change" },
  },
  details: [
    "Without --config, each call is decided under the policy that it had, and a difference exits 1.",
    "With --config, it shows what that config would have decided. No tool runs.",
  ].join("\n"),
  async run({ args: [runId = ""], options, open }) {
    const { config } = options;
    const replayed = await replay((await open()).core, runId, { config });
    const { calls, changed, notes } = replayed;
    const exit = changed > 0 && (config === undefined || options.strict) ? 1 : 0;
    if (options.json) {
      printJson(replayed);
      return exit;
    }
    for (const call of calls.filter(({ changed }) => changed || options.all)) {
      const { tool, args, was, now } = call;
      const verdicts = call.changed ? `${VERDICTS[was.decision]} -> ${VERDICTS[now.decision]}` : VERDICTS[now.decision];
      print(
        `${paint(call.changed ? "yellow" : "dim", verdicts.padEnd(17))} ${oneLine(`${tool} ${JSON.stringify(args)}`, 100)}`,
      );
      if (!call.changed) continue;
      if (was.codes.length > 0) print(`  before: ${was.codes.join(", ")}`);
      for (const { message, rule } of now.reasons) print(`  ${oneLine(`${message} (${rule})`, 200)}`);
    }
    const total = plural(calls.length, "decision");
    if (config !== undefined) print(visible(`Under ${config}, ${changed || "none"} of ${total} would change.`));
    else
      print(
        changed === 0
          ? `Reproduced ${total} under the run's own policy.`
          : `${changed} of ${total} came out differently.`,
      );
    for (const note of notes) print(note);
    return exit;
  },
});
