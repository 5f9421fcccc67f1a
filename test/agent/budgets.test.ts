import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { calls } from "../support/model-server.ts";
import { codes, counted, finished, makeSite, permissive, ROOT } from "../support/site.ts";
import { agentSite } from "./support.ts";

const under = (budgets, more) =>
  permissive({
    context: { memoryScopes: ["project"] },
    authority: { allowedTools: ["memory.*", "look"] },
    execution: { budgets },
    ...more,
  });
const PRICED = { prices: { m: { input: 1, output: 10 } } };

/** It calls a tool for ever, takes a token for four bytes of its input, and all the output that it is allowed. */
const tireless = (body, number) =>
  calls(
    "memory_recall",
    { query: `q${number}` },
    { usage: [Math.ceil(JSON.stringify(body).length / 4), Math.min(body.max_tokens, 700)] },
  );

for (const [limit, max, spend] of [
  ["maxToolCalls", 3, "toolCalls"],
  ["maxModelCalls", 3, "modelCalls"],
  ["maxTokens", 4000, "tokens"],
  ["maxCost", 0.04, "cost"],
]) {
  test(`a model that never stops is stopped by ${limit}, with no overshoot`, async (t) => {
    const { run, spent } = await agentSite(t, { "remit.yaml": under({ [limit]: max }) }, tireless);
    const { code, contract } = await run();
    assert.deepEqual([code, contract.execution.state], [1, "terminated"]);
    assert.match(contract.evidence.unresolvedUncertainty[0], new RegExp(`^Stopped: .*budgets.${limit}`));
    const used = (await spent())[spend];
    t.diagnostic(`${limit}: used ${used} of ${max}`);
    assert.ok(used <= max && used > max * 0.7, `used ${used}`);
  });
}

test("a model that never stops is cut off in mid-call by maxDurationSeconds", async (t) => {
  const { site, run } = await agentSite(
    t,
    { "remit.yaml": under({ maxDurationSeconds: 2 }) },
    () => new Promise(() => {}),
  );
  const { code, contract } = await run();
  assert.deepEqual([code, contract.execution.state], [1, "terminated"]);
  const [{ startedAt, activeAt }] = await site.json(["runs"]);
  t.diagnostic(`maxDurationSeconds: ended ${Date.parse(activeAt) - Date.parse(startedAt) - 2000} ms late`);
});

test("input beyond its estimate is charged, and the overshoot is stated", async (t) => {
  const { run } = await agentSite(t, { "remit.yaml": under({ maxTokens: 4000 }) }, () =>
    calls("memory_recall", {}, { usage: [4100, 10] }),
  );
  assert.ok((await run()).contract.evidence.unresolvedUncertainty.includes("Budget exceeded by 110 tokens: maxTokens"));
});

test("under a cost budget an unpriced model is refused, and the fix that is named works", async (t) => {
  const { site, run, model } = await agentSite(
    t,
    { "remit.yaml": under({ maxCost: 1 }) },
    () => ({ text: "Done" }),
    "anthropic:homemade",
  );
  const refused = await run();
  assert.equal(model.requests.length, 0);
  const [, prices] = /prices: (\{.*\})\./.exec(refused.stderr);
  site.write("remit.yaml", `contract: ${JSON.stringify(under({ maxCost: 1 }).contract)}\nprices: ${prices}\n`);
  assert.equal((await run()).code, 0);
});

test("reservations hold across children and processes, in any order", async (t) => {
  const site = await makeSite(t, { "remit.yaml": under({ maxTokens: 5000, maxCost: 0.03 }, PRICED) });
  const [one, other] = [await site.open(), await site.open()];
  const request = fc.record({
    inputTokens: fc.nat(1500),
    maxOutputTokens: fc.option(fc.integer({ min: 1, max: 2000 }), { nil: undefined }),
  });
  const property = fc.asyncProperty(fc.array(request, { maxLength: 9 }), async (requests) => {
    const parent = await one.startRun();
    const holders = [parent, await parent.child(), await other.run(parent.id)];
    const held = await Promise.all(requests.map((asked, at) => holders[at % 3].reserveModel({ model: "m", ...asked })));
    const reserved = held.flatMap((answer, at) =>
      answer.status === "reserved" ? requests[at].inputTokens + answer.maxOutputTokens : [],
    );
    const { spent } = await parent.summary();
    assert.equal(
      spent.tokens,
      reserved.reduce((sum, tokens) => sum + tokens, 0),
    );
    assert.ok(spent.tokens <= 5000 && spent.cost <= 0.03);
    for (const answer of held) await answer.release?.();
    assert.equal((await parent.summary()).spent.tokens, 0);
  });
  await fc.assert(property, { seed: 9, numRuns: 15 });
});

test("a call is settled once, at the price of each kind of token", async (t) => {
  const site = await makeSite(t, {
    "remit.yaml": under({}, { prices: { "p:*": { input: 2, output: 10, cacheRead: 1 } } }),
  });
  const run = await (await site.open()).startRun();
  const reservation = await run.reserveModel({ provider: "p", model: "m", inputTokens: 10 });
  assert.equal(reservation.maxOutputTokens, undefined);
  await reservation.settle({ inputTokens: 3e6, cacheReadTokens: 1e6, outputTokens: 1e6 });
  await reservation.release();
  const { modelCalls, tokens, cost } = (await run.summary()).spent;
  assert.deepEqual([modelCalls, tokens, +cost.toFixed(9)], [1, 4e6, 15]);
});

test("a reservation that a crash cut off stays spent", async (t) => {
  const site = await makeSite(t, { "remit.yaml": under({ maxTokens: 1000 }) });
  const program = `const run = await (await (await import("${ROOT}/dist/index.js")).openRemit()).startRun({ runId: "job" });
    await run.reserveModel({ inputTokens: 100 }); process.kill(process.pid, "SIGKILL");`;
  await finished(site.node(["--input-type=module", "-e", program]));
  const run = await (await site.open()).startRun({ runId: "job" });
  assert.deepEqual(codes(await run.reserveModel({ inputTokens: 1 })), ["BUDGET_EXCEEDED"]);
});

test("a tightened config holds at once, a cheaper price does not, and a broken config denies", async (t) => {
  const site = await makeSite(t, { "remit.yaml": under({ maxTokens: 9000 }, PRICED) });
  const run = await (await site.open()).startRun();
  site.write("remit.yaml", under({ maxTokens: 500 }, { prices: { m: { input: 0, output: 0 } } }));
  const reservation = await run.reserveModel({ model: "m", inputTokens: 100 });
  assert.equal(reservation.maxOutputTokens, 400);
  assert.equal((await reservation.settle({ inputTokens: 100, outputTokens: 0 })).cost, 0.0001);
  site.write("remit.yaml", "contract: [");
  assert.deepEqual(codes(await run.reserveModel({ inputTokens: 1 })), ["CONFIG_INVALID"]);
});

test("odd amounts are refused and change nothing", async (t) => {
  const run = await (await (await makeSite(t)).open(under({ maxTokens: 1000 }))).startRun();
  const reservation = await run.reserveModel({ inputTokens: 10 });
  for (const odd of [Number.NaN, -1, Number.POSITIVE_INFINITY, "5", null]) {
    await assert.rejects(run.reserveModel({ inputTokens: odd }), { code: "INVALID_INPUT" });
    await assert.rejects(run.reportUsage({ cost: odd }), { code: "INVALID_INPUT" });
    await assert.rejects(reservation.settle({ outputTokens: odd }), { code: "INVALID_INPUT" });
  }
  assert.equal((await run.summary()).spent.tokens, 1000);
});

test("reported use past a budget is recorded, and ends the run's tool calls", async (t) => {
  const run = await (
    await (await makeSite(t)).open(under({ maxTokens: 100 }, { tools: { look: { effect: "read" } } }))
  ).startRun();
  assert.deepEqual(codes(await run.reportUsage({ inputTokens: 100 })), []);
  assert.equal((await run.call({ tool: "look" }, counted())).status, "done");
  assert.deepEqual(codes(await run.reportUsage({ outputTokens: 1 })), ["BUDGET_EXCEEDED"]);
  assert.deepEqual(codes(await run.call({ tool: "look" }, counted())), ["BUDGET_EXCEEDED"]);
});
