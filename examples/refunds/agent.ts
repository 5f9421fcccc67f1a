// The agent's process. It makes the same calls each time it starts, as a framework does when it resumes a turn.
import { join } from "node:path";
import { openRemit } from "remit-runtime";
import { ledger, pay } from "./provider.ts";

// The application knows who is signed in. The model has no say in it.
const customer = { name: "ana", account: "acct_ana" };

await using remit = await openRemit({ config: join(import.meta.dirname, "remit.yaml") });
const run = await remit.startRun({ runId: "refunds", principal: customer.name, facts: { account: customer.account } });

function refund(args, { idempotencyKey }) {
  const paid = pay(args, idempotencyKey);
  // The worst moment: the money has moved, and Remit has not heard of it.
  if (args.order === process.env.CRASH_AFTER) process.kill(process.pid, "SIGKILL");
  return paid;
}

/** Asked only about a call that was cut off. */
function reconcile(_args, { idempotencyKey }) {
  const value = ledger().find(({ reference }) => reference === idempotencyKey);
  return value ? ({ status: "done", value } as const) : ({ status: "not-executed" } as const);
}

const proposed = [
  { order: "A1", account: "acct_ana", cents: 2500 },
  { order: "A2", account: "acct_ana", cents: 9000 },
  { order: "A3", account: "acct_ana", cents: 4000 },
  { order: "A4", account: "acct_mallory", cents: 500 },
];
const results = await Promise.all(
  proposed.map((args) => run.call({ tool: "refund", args, callId: `refund-${args.order}` }, refund, { reconcile })),
);
for (const { callId, status, value, reasons } of results) {
  console.log(`  ${callId} ${status.padEnd(7)} ${value ? `${value.cents} cents` : reasons[0]?.message}`);
}
