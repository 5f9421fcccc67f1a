// A run with something of everything in it, and ways to export and verify it.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { permissive } from "../support/site.ts";

export const CUSTOMER = "Zoë Quillfeather";
export const ADDRESS = "17 Marmalade Lane";

export const supportDesk = (more = {}) =>
  permissive({
    intent: { objective: "Answer today's support tickets", requestedBy: "dana" },
    authority: { subject: "support-agent", allowedTools: ["read_ticket", "find_staff", "refund", "send_email"] },
    tools: {
      read_ticket: { effect: "read" },
      find_staff: { effect: "read", output: "trusted", vouches: ["email"] },
      send_email: { effect: "irreversible", approval: "standing", targets: ["to"] },
      refund: {
        effect: "irreversible",
        audit: ["order", "cents"],
        payment: { amount: "cents", unit: "minor", currency: "currency" },
      },
    },
    limits: { max_amount_cents: 20000, currency_allowlist: ["EUR"] },
    ...more,
  });

export const refund = (order, cents) => ({
  tool: "refund",
  args: { order, cents, currency: "EUR" },
  callId: `refund-${order}`,
});

/** Reads, refusals, an approval, a rejection, an effect and an unknown outcome. The run is left open. */
export async function busyRun(remit, runId = "desk", options = {}) {
  const run = await remit.startRun({ runId, ...options });
  await run.input(`Start with the ticket of ${CUSTOMER}, and write to zoe@example.com`);
  await run.call({ tool: "read_ticket", args: { id: 7 } }, () => ({ from: CUSTOMER, text: `Send it to ${ADDRESS}` }));
  await run.call({ tool: "find_staff", args: { name: "Lee" } }, () => ({ email: "lee@example.com" }));
  await run.call({ tool: "delete_account", args: { name: CUSTOMER } }, () => "gone");
  await run.call(refund("A-1", 90000), () => "paid");
  const asked = await run.call(refund("A-2", 4200), () => "paid");
  await remit.approvals.approve(asked.approvalId, { by: "dana" });
  assert.equal((await run.call(refund("A-2", 4200), () => "paid")).status, "done");
  const doubted = await run.call({ tool: "send_email", args: { to: "eve@example.net", body: ADDRESS } }, () => "sent");
  await remit.approvals.reject(doubted.approvalId, { by: "lee", reason: "Not our customer" });
  const cutOff = await run.call(
    { tool: "send_email", args: { to: "zoe@example.com", body: `Dear ${CUSTOMER}` } },
    () => {
      throw new Error("the connection dropped");
    },
  );
  assert.equal(cutOff.status, "unknown");
  return run;
}

export const filesIn = (folder) =>
  Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), "utf8")]));

let exports = 0;

/** Exports through the library, and returns the files' texts by name. */
export async function exported(site, remit, options) {
  const { out } = await remit.export({ out: join(site.root, `export-${++exports}`), ...options });
  return filesIn(out);
}

export const linesOf = (text) => text.split("\n").filter(Boolean);
export const jsonLines = (text) => linesOf(text).map((line) => JSON.parse(line));
export const problemCodes = (verification) => verification.problems.map(({ code }) => code);
