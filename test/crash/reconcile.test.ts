import assert from "node:assert/strict";
import { test } from "node:test";
import { counted, eventually, makeSite, permissive } from "../support/site.ts";

const call = { tool: "pay", callId: "pay" };
const notExecuted = () => ({ status: "not-executed" });
const dropped = () => Promise.reject(new Error("connection lost"));

async function start(t, more) {
  const pay = { effect: "irreversible", approval: "standing", output: "trusted", ...more };
  return (await (await makeSite(t)).open(permissive({ tools: { pay } }))).startRun();
}

test("what a provider said of one attempt does not free a later one", async (t) => {
  const run = await start(t);
  await run.call(call, dropped);
  const pay = counted(dropped);
  const slowly = async () => {
    await run.call(call, pay, { reconcile: notExecuted });
    return notExecuted();
  };
  assert.equal((await run.call(call, pay, { reconcile: slowly })).status, "unknown");
  assert.equal(pay.calls.length, 1);
});

test("two callers that reconcile one call at once both get its result", async (t) => {
  const run = await start(t);
  await run.call(call, dropped);
  const reconcile = () => ({ status: "done", value: "paid" });
  const results = await Promise.all([1, 2].map(() => run.call(call, dropped, { reconcile })));
  assert.deepEqual(
    results.map(({ value }) => value),
    ["paid", "paid"],
  );
});

test("a tool that is past its timeout but still at work is not run over", async (t) => {
  const run = await start(t, { timeout: "PT0.01S" });
  const slow = Promise.withResolvers();
  const pay = counted(() => slow.promise);
  for (const _ of [1, 2]) assert.equal((await run.call(call, pay, { reconcile: notExecuted })).status, "unknown");
  slow.resolve("paid");
  await eventually(async () => (await run.call(call, pay)).value === "paid");
  assert.equal(pay.calls.length, 1);
});
