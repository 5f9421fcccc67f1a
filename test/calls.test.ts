import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { NotExecuted, ToolError } from "remit-runtime";
import { claimsOf, codes, counted, makeSite, permissive, receiptsOf } from "./support/site.ts";

const standing = { effect: "irreversible", approval: "standing", output: "trusted" };
const tools = {
  look: { effect: "read", output: "trusted" },
  poll: { effect: "read", output: "trusted", polls: true },
  edit: { effect: "reversible", output: "trusted" },
  pay: standing,
  put: { ...standing, idempotent: true },
  slow: { ...standing, timeout: "PT0.05S" },
  refund: { ...standing, once: ["order"], audit: ["order"] },
};

async function start(t, more = {}, options = {}) {
  const site = await makeSite(t);
  const remit = await site.open(permissive({ tools, ...more }), options);
  return { site, remit, run: await remit.startRun() };
}

const throwing = (error) =>
  counted(() => {
    throw error;
  });

test("a callId gives the stored result again, and is refused with other arguments", async (t) => {
  const { run } = await start(t);
  const tool = counted(() => ({ id: 7 }));
  for (const name of ["look", "pay"]) {
    const first = await run.call({ tool: name, args: { a: 1, b: 2 }, callId: name }, tool);
    const again = await run.call({ tool: name, args: { b: 2, a: 1 }, callId: name }, tool);
    assert.deepEqual([again.value, again.receipt, codes(again)], [{ id: 7 }, first.receipt, ["STORED_RESULT"]]);
    assert.deepEqual(codes(await run.call({ tool: name, args: { a: 2 }, callId: name }, tool)), ["CALL_ID_REUSED"]);
  }
  assert.equal(tool.calls.length, 2);
  assert.equal((await run.summary()).spent.toolCalls, 2);
});

test("without a callId, identical effects in flight are one call, and a repeat asks only if irreversible", async (t) => {
  const { run } = await start(t);
  const tool = counted(() => new Promise((done) => setTimeout(done, 20, "sent")));
  const results = await Promise.all([1, 2, 3].map(() => run.call({ tool: "pay", args: {} }, tool)));
  assert.deepEqual(
    results.map(({ value }) => value),
    ["sent", "sent", "sent"],
  );
  assert.deepEqual(codes(await run.call({ tool: "pay", args: {} }, tool)), ["REPEATED_CALL"]);
  assert.equal(tool.calls.length, 1);
  for (const name of ["edit", "edit", "look", "look"]) await run.call({ tool: name, args: {} }, tool);
  await run.call({ tool: "pay", args: {}, callId: "on purpose" }, tool);
  assert.equal(tool.calls.length, 6);
});

test("the intent is stored before the effect, and the receipt before the result", async (t) => {
  const { site, run } = await start(t);
  const elsewhere = await (await site.open(false)).run(run.id);
  const last = async () => (await Array.fromAsync(elsewhere.receipts())).at(-1);
  const result = await run.call({ tool: "pay", args: {} }, last);
  assert.deepEqual(claimsOf(result.value).result.reason_codes, ["INTENT"]);
  assert.equal(await last(), result.receipt);
  assert.equal(claimsOf(result.receipt).hashes.input_hash, claimsOf(result.value).hashes.input_hash);
});

test("an irreversible tool that throws is unknown, unless it says that it failed", async (t) => {
  const { run } = await start(t);
  const cases = [
    ["pay", new Error("socket hang up"), "unknown", 1],
    ["pay", new NotExecuted("no connection"), "failed", 2],
    ["pay", new ToolError("card declined", { code: 402 }), "failed", 2],
    ["edit", new Error("disk full"), "failed", 2],
    ["put", new Error("socket hang up"), "unknown", 2],
  ];
  for (const [index, [name, error, status, runs]] of cases.entries()) {
    const tool = throwing(error);
    const result = await run.call({ tool: name, args: { index } }, tool);
    assert.deepEqual([result.status, result.error, result.value], [status, error.message, error.value]);
    assert.deepEqual(claimsOf(result.receipt).result, { decision: "allow", reason_codes: [status.toUpperCase()] });
    assert.equal((await run.call({ tool: name, args: { index } }, tool)).status, status);
    assert.equal(tool.calls.length, runs, error.message);
  }
  const uncertain = (await run.finish()).evidence.unresolvedUncertainty;
  assert.equal(uncertain.filter((line) => line.startsWith("Outcome unknown")).length, 2);
});

test("a person settles an unknown call as done, failed or to be run again", async (t) => {
  const { site, run } = await start(t);
  const keys = [];
  const call = (callId) => ({ tool: "pay", args: { callId }, callId });
  for (const id of ["done", "failed", "retry"]) {
    await run.call(call(id), (_, { idempotencyKey }) => Promise.reject(keys.push(idempotencyKey)));
  }
  assert.deepEqual((await site.json(["resolve"])).map(({ callId }) => callId).sort(), ["done", "failed", "retry"]);
  await site.json(["resolve", "done", "--done", "--value", '{"id":1}']);
  await site.json(["resolve", "failed", "--failed"]);
  await site.json(["resolve", "retry", "--retry"]);
  assert.equal((await site.cli(["resolve", "done", "--retry", "--run", run.id])).code, 1);
  const tool = counted((_, { idempotencyKey }) => idempotencyKey);
  assert.deepEqual((await run.call(call("done"), tool)).value, { id: 1 });
  assert.equal((await run.call(call("failed"), tool)).status, "failed");
  assert.equal((await run.call(call("retry"), tool)).value, keys[2]);
  assert.equal(new Set(keys).size, 3);
  assert.equal(tool.calls.length, 1);
});

test("a reconcile function settles an unknown call from the provider's records", async (t) => {
  const { run } = await start(t);
  const tool = counted();
  const answers = [undefined, { status: "done", value: "found" }, { status: "not-executed" }];
  const results = [];
  for (const [n, answer] of answers.entries()) {
    await run.call({ tool: "pay", args: { n } }, throwing(new Error("timeout")));
    results.push(await run.call({ tool: "pay", args: { n } }, tool, { reconcile: () => answer }));
  }
  assert.deepEqual(
    results.map(({ status, value }) => [status, value]),
    [
      ["unknown", undefined],
      ["done", "found"],
      ["done", "ok"],
    ],
  );
  assert.deepEqual(tool.calls, [{ n: 2 }]);
});

test("a call that times out is unknown, and its late result is delivered to the retry", async (t) => {
  const { remit, run } = await start(t);
  const late = Promise.withResolvers();
  const tool = counted(() => late.promise);
  assert.equal((await run.call({ tool: "slow", args: {} }, tool)).status, "unknown");
  late.resolve("late");
  while ((await remit.unknownCalls()).length > 0) await new Promise(setImmediate);
  assert.equal((await run.call({ tool: "slow", args: {} }, tool)).value, "late");
  assert.equal((await run.call({ tool: "slow", args: {} }, tool)).status, "pending");
  assert.equal(tool.calls.length, 1);
});

test("a caller that gives up aborts the tool, and one that had already is not run for", async (t) => {
  const { run } = await start(t);
  const caller = new AbortController();
  const tool = counted((_, { signal }) =>
    Promise.all([once(signal, "abort"), caller.abort()]).then(() => Promise.reject(signal.reason)),
  );
  assert.equal((await run.call({ tool: "pay", args: { n: 1 } }, tool, { signal: caller.signal })).status, "unknown");
  assert.equal((await run.call({ tool: "pay", args: { n: 2 } }, tool, { signal: caller.signal })).status, "failed");
  assert.equal(tool.calls.length, 1);
});

test("once holds across runs, spellings and batches, and is freed only by a known failure", async (t) => {
  const { remit, run } = await start(t);
  const other = await remit.startRun();
  const refund = (where, order, tool = counted()) =>
    where.call({ tool: "refund", args: { order, nonce: Math.random() } }, tool);
  const raced = await Promise.all([refund(run, "A-1"), refund(other, "A-1")]);
  assert.deepEqual(raced.map(({ status }) => status).sort(), ["denied", "done"]);
  for (const order of ["a-1 ", ["B-2", "A-1"]]) assert.deepEqual(codes(await refund(other, order)), ["ALREADY_DONE"]);
  await refund(run, 17, throwing(new Error("timeout")));
  assert.deepEqual(codes(await refund(other, "17")), ["ALREADY_DONE"]);
  await refund(run, "C-3", throwing(new NotExecuted("offline")));
  assert.equal((await refund(other, "C-3")).status, "done");
});

test("the tool gets the arguments that were decided, whatever the caller does to its own", async (t) => {
  const { run } = await start(t, { rules: [{ tool: "pay", when: "args.cents > 100", then: "deny" }] });
  let reads = 0;
  const args = {
    get cents() {
      return reads++ === 0 ? 5 : 5000;
    },
  };
  assert.equal((await run.call({ tool: "pay", args }, ({ cents }) => cents)).value, 5);
});

test("a malformed call is denied with a receipt, and any result gets one", async (t) => {
  const { run } = await start(t);
  const loop = { name: "loop" };
  loop.self = loop;
  const deep = Array.from({ length: 5000 }).reduce((inner) => ({ inner }), {});
  const malformed = [
    { args: { n: Number.NaN } },
    { args: loop },
    { args: deep },
    { args: [1] },
    { tool: "" },
    { tool: "a\nb" },
    { callId: "" },
  ];
  for (const call of malformed) {
    const result = await run.call({ tool: "look", ...call }, assert.fail);
    assert.deepEqual(claimsOf(result.receipt).result, { decision: "deny", reason_codes: ["INVALID_ARGUMENTS"] });
  }
  for (const value of [
    loop,
    deep,
    2 ** 1024,
    10n ** 30n,
    "\ud800\0",
    new Map([[1, new Date(0)]]),
    Buffer.from("x"),
    undefined,
  ]) {
    const result = await run.call({ tool: "edit", args: {} }, () => value);
    assert.equal(result.value, value);
    assert.deepEqual(claimsOf(result.receipt).result.reason_codes, ["DONE"]);
  }
});

test("arguments are held against the tool's input schema", async (t) => {
  const input = {
    type: "object",
    properties: { n: { type: "integer" } },
    required: ["n"],
    additionalProperties: false,
  };
  const { run } = await start(t, { tools: { look: { effect: "read", input }, free: { effect: "read" } } });
  assert.equal(run.check({ tool: "look", args: { n: 1 } }).decision, "allow");
  assert.match(run.check({ tool: "look", args: { n: "1" } }).reasons[0].message, /args\.n: .*"integer"/);
  assert.match(run.check({ tool: "look", args: { n: 1, m: 2 } }).reasons[0].message, /"m"/);
  assert.match(
    (await run.call({ tool: "free", args: {} }, assert.fail, { inputSchema: input })).reasons[0].message,
    /required property "n"/,
  );
});

test("no argument enters a receipt but the audit fields", async (t) => {
  const { run } = await start(t);
  const call = { tool: "refund", args: { order: "A-1", note: "Ann Example" }, callId: "for Ann Example" };
  await run.call({ ...call, protocolRefs: { ap2_mandate_id: "m1" } }, () => "Ann Example");
  const receipts = await receiptsOf(run);
  assert.doesNotMatch(JSON.stringify(receipts), /Ann Example/);
  for (const { protocol_refs } of receipts.slice(1)) {
    assert.deepEqual([protocol_refs.remit_audit, protocol_refs.ap2_mandate_id], [{ order: "A-1" }, "m1"]);
  }
  assert.equal((await run.call({ tool: "look", protocolRefs: { remit_run: "other" } }, assert.fail)).status, "denied");
});

test("a loop is stopped; polling, changing results and a rerun after an edit are not", async (t) => {
  let nowMs = Date.now();
  const { run } = await start(t, { limits: { repeats: 3 } }, { now: () => nowMs });
  const sixTimes = async (step) => {
    const statuses = [];
    for (let n = 0; n < 6; n++) statuses.push((await step(n)).status);
    return statuses.filter((status) => status === "done").length;
  };
  const look = (name, value = "same", tool = "look") => run.call({ tool, args: { name } }, () => value);
  assert.equal(await sixTimes(() => look("loop")), 3);
  assert.deepEqual(codes(await look("loop")), ["LOOP_DETECTED"]);
  assert.equal(await sixTimes(() => look("ping").then(() => look("pong"))), 3);
  assert.equal(await sixTimes((n) => look("progress", n)), 6);
  assert.equal(await sixTimes(() => look("declared", "same", "poll")), 6);
  assert.equal(await sixTimes((n) => look(n, "saved", "edit").then(() => look("tests", "1 failed", "edit"))), 6);
  const patiently = () => {
    nowMs += 20_000;
    return look("patient");
  };
  assert.equal(await sixTimes(patiently), 6);
});

test("a caller that runs the tool itself is admitted once, and its report counts once", async (t) => {
  const { run } = await start(t);
  const call = { tool: "pay", args: { n: 1 }, callId: "c1" };
  assert.equal((await run.admit(call)).status, "admitted");
  assert.deepEqual(codes(await run.admit(call)), ["IN_FLIGHT"]);
  assert.equal((await run.report("c1", { status: "done", value: 1 })).value, 1);
  assert.equal((await run.report("c1", { status: "failed", error: "changed my mind" })).value, 1);
  assert.equal((await run.admit(call)).value, 1);
  await assert.rejects(run.report("c2", { status: "done" }), { code: "NOT_FOUND" });
});

test("in observe mode a refused call runs, and every receipt says so", async (t) => {
  const { site, run } = await start(t, { mode: "observe", authority: { allowedTools: ["look"] } });
  const result = await run.call({ tool: "pay", args: {} }, () => "ran");
  assert.deepEqual([result.value, codes(result)], ["ran", ["WOULD_DENY", "TOOL_NOT_ALLOWED"]]);
  assert.equal((await run.call({ tool: "pay", args: { path: site.home } }, assert.fail)).status, "denied");
  assert.ok((await receiptsOf(run)).every(({ protocol_refs }) => protocol_refs.remit_mode === "observe"));
});
