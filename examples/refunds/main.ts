// Three refunds in parallel: one approved, one reduced, one rejected. The agent is killed after the provider has paid,
// resumes, and pays nothing twice. A fourth refund, to someone else's account, is denied outright.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openRemit } from "remit-runtime";
import { ledger } from "./provider.ts";

const scratch = mkdtempSync(join(tmpdir(), "remit-refunds-"));
process.once("exit", () => rmSync(scratch, { recursive: true, force: true }));
Object.assign(process.env, { REMIT_HOME: join(scratch, "home"), REFUNDS_DIR: scratch });

function agent(heading: string, env = {}) {
  console.log(heading);
  const options = { env: { ...process.env, ...env }, encoding: "utf8" } as const;
  const { stdout, stderr, signal } = spawnSync(process.execPath, [join(import.meta.dirname, "agent.ts")], options);
  console.log(signal ? `  ${signal}\n` : stdout + stderr);
}

agent("The agent proposes four refunds at once.");

console.log("Dana approves A1, reduces A2 to 4500 cents, and rejects A3.\n");
await using remit = await openRemit({ config: false });
for (const { id, args } of await remit.approvals.list()) {
  if (args?.order === "A3") await remit.approvals.reject(id, { by: "dana", reason: "That order arrived intact" });
  else
    await remit.approvals.approve(id, {
      by: "dana",
      args: args?.order === "A2" ? { ...args, cents: 4500 } : undefined,
    });
}

agent("The agent goes on, and is killed just after the provider has paid A2.", { CRASH_AFTER: "A2" });
agent("It resumes, and makes all four calls again.");

console.log("The provider's ledger:");
for (const { order, account, cents } of ledger()) console.log(`  ${order} ${cents} cents to ${account}`);
