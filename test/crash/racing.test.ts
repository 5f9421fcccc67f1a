import assert from "node:assert/strict";
import { once } from "node:events";
import { join } from "node:path";
import { test } from "node:test";
import { verifyPath } from "remit-runtime";
import { claimsOf, finished, makeSite, permissive, ROOT } from "../support/site.ts";
import { onEachStore } from "../support/store.ts";
import { checkChain } from "./harness.ts";

const standing = { effect: "irreversible", approval: "standing", output: "trusted" };
const CONFIG = permissive({
  execution: { budgets: { maxToolCalls: 100 } },
  limits: { totals: [{ per: "run", max_cents: 3000 }] },
  tools: { pay: { ...standing, payment: { amount: "cents", unit: "minor" } }, act: standing },
});

/** Each racer opens the empty store and starts the run itself, so the migration and the first receipt are raced too. */
const RACER = `import { appendFileSync } from "node:fs";
  import { openRemit } from "${ROOT}/dist/index.js";
  const go = () => new Promise((done) => { process.once("message", done); process.send("ready"); });
  await go();
  const remit = await openRemit();
  const run = await remit.startRun({ runId: "race" });
  await go();
  const call = (tool, callId) => run.call({ tool, args: { cents: 100, callId }, callId }, () => appendFileSync("effects", callId + "\\n"));
  const many = (tool, who) => Promise.all(Array.from({ length: 10 }, (_, n) => call(tool, [tool, who, n].join("-"))));
  const shared = await many("act", "all");
  const own = [...(await many("pay", process.pid)), ...(await many("act", process.pid))];
  console.log(JSON.stringify({ shared, own }));
  await remit.close();
  process.disconnect();`;

onEachStore(test, "eight processes on one run spend exactly its budget and leave one chain", async (t, newStore) => {
  const site = await makeSite(t, { "remit.yaml": CONFIG });
  const { env, options } = await newStore();
  const stdio = ["pipe", "pipe", "pipe", "ipc"];
  const racers = Array.from({ length: 8 }, () => site.node(["--input-type=module", "-e", RACER], { env, stdio }));
  const endings = racers.map((racer) => finished(racer));
  for (const _ of ["open", "call"]) {
    await Promise.all(racers.map((racer, index) => Promise.race([once(racer, "message"), endings[index]])));
    for (const racer of racers) racer.send("go", () => {});
  }
  const results = (await Promise.all(endings)).map(({ code, stdout, stderr }) => {
    assert.equal(code, 0, stderr);
    return JSON.parse(stdout);
  });

  const effects = site.read("effects").trimEnd().split("\n");
  assert.deepEqual([effects.length, new Set(effects).size], [100, 100]);
  assert.equal(effects.filter((name) => name.startsWith("pay")).length, 30);
  assert.ok(results.every(({ shared }) => shared.every(({ status }) => status === "done")));
  const remit = await site.open(false, options);
  const run = await remit.run("race");
  const { spent } = await run.summary();
  assert.deepEqual([spent.toolCalls, spent.cents], [100, 3000]);

  const receipts = await checkChain(
    remit,
    run,
    results.flatMap(({ own }) => own),
  );
  assert.equal(receipts.filter((receipt) => claimsOf(receipt).action === "remit.run.start").length, 1);
});

onEachStore(test, "a stored field that someone alters no longer verifies", async (t, newStore) => {
  const site = await makeSite(t);
  const remit = await site.open(CONFIG, (await newStore()).options);
  const keys = (await remit.keys.export()).pem;
  let exports = 0;
  const verifies = async (runId) => {
    const out = join(site.root, `export-${exports++}`);
    return remit.export({ runId, out, payloads: true }).then(
      async () => (await verifyPath(out, { keys })).ok,
      () => false,
    );
  };
  for (const change of [
    "input = replace(input, '100', '1')",
    "decision = 'deny'",
    "tool = 'act'",
    "at_ms = at_ms - 1000",
    "receipt = (SELECT receipt FROM records AS other WHERE other.run_id = records.run_id AND other.seq = 2)",
  ]) {
    const run = await remit.startRun();
    await run.call({ tool: "pay", args: { cents: 100 } }, () => "paid");
    await run.finish();
    assert.equal(await verifies(run.id), true);
    await remit.core.store.transact(["test"], async (tx) =>
      tx.write(`UPDATE records SET ${change} WHERE run_id = ? AND seq = 1`, run.id),
    );
    assert.equal(await verifies(run.id), false, change);
  }
});
