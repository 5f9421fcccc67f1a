// Commands that people wrote, from the NL2Bash data set. They are input to the analyser, and none is run.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { makeCodingSite } from "../../test/support/coding.ts";

export default async ({ dir, check }) => {
  await check("shell commands that people wrote are all judged", async () => {
    const { commands } = JSON.parse(readFileSync(join(dir, "vectors/shell-commands.json"), "utf8"));
    const cleanups = [];
    const site = await makeCodingSite({ after: (cleanup) => cleanups.push(cleanup) });
    try {
      const run = await (await site.openAsUser()).startRun({ exposed: true });
      const counts = { allow: 0, step_up: 0, deny: 0 };
      for (const command of commands) {
        const { decision, reasons } = run.check({ tool: "Bash", args: { command } });
        assert.ok(
          !reasons.some(({ code, message }) => code === "INTERNAL_ERROR" || /takes more than/.test(message)),
          command,
        );
        counts[decision]++;
      }
      assert.ok(counts.allow > commands.length * 0.85, `only ${counts.allow} go unasked`);
      return `${commands.length} commands: ${counts.allow} unasked, ${counts.step_up} ask, ${counts.deny} denied`;
    } finally {
      for (const cleanup of cleanups) await cleanup();
    }
  });
};
