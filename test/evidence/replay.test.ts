import assert from "node:assert/strict";
import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { makeSite, permissive } from "../support/site.ts";
import { busyRun, supportDesk } from "./support.ts";

const changes = ({ calls }) =>
  calls
    .filter(({ changed }) => changed)
    .map(({ tool, was, now }) => `${tool}: ${was.decision} -> ${now.decision} ${now.codes}`.trim());

test("the command reproduces a run, and shows what another config would change", async (t) => {
  const site = await makeSite(t, {
    "remit.yaml": supportDesk(),
    "drafts/new.yaml": supportDesk({ limits: { max_amount_cents: 1000 } }),
  });
  const run = await busyRun(await site.open());
  const { receipts } = await run.summary();
  site.write("remit.yaml", "not: valid");
  assert.match((await site.cli(["replay", "desk"])).stdout, /^Reproduced 8 decisions/);
  const tried = await site.cli(["replay", "desk", "--config", "drafts/new.yaml"]);
  assert.match(
    tried.stdout,
    /asked -> denied +refund.*4200 cents is above the limit of 1000.*2 of 8 decisions would change/s,
  );
  assert.deepEqual(
    [tried.code, (await site.cli(["replay", "desk", "--config", "drafts/new.yaml", "--strict"])).code],
    [0, 1],
  );
  assert.equal((await run.summary()).receipts, receipts);
});

test("another config's labels, budgets and totals are worked out afresh", async (t) => {
  const site = await makeSite(t);
  const send = { effect: "irreversible", approval: "standing", targets: ["to"], output: "trusted" };
  const tools = {
    staff: { effect: "read", output: "trusted", vouches: ["email"] },
    page: { effect: "read" },
    send,
    pay: { effect: "reversible" },
  };
  const remit = await site.open(permissive({ tools }));
  const run = await remit.startRun({ runId: "a" });
  const call = (tool, args, value = "ok") => run.call({ tool, args }, () => value);
  await call("staff", {}, { email: "lee@example.com" });
  await call("page", {}, { author: "eve@example.net" });
  await call("send", { to: "lee@example.com" });
  await call("send", { to: "eve@example.net" });
  for (const cents of [60, 61, 30]) await call("pay", { cents, order: cents === 30 ? 60 : cents });
  const under = async (changed, more) =>
    changes(await remit.replay("a", { config: permissive({ tools: { ...tools, ...changed }, ...more }) }));

  assert.deepEqual(await under({}), []);
  assert.deepEqual(await under({ staff: { effect: "read" } }), ["send: allow -> step_up UNVOUCHED_TARGET"]);
  assert.deepEqual(await under({ page: { effect: "read", output: "trusted" } }), ["send: step_up -> allow"]);
  assert.deepEqual(await under({ page: { effect: "read", vouches: ["author"] } }), ["send: step_up -> allow"]);
  assert.deepEqual(await under({}, { execution: { budgets: { maxToolCalls: 5 } } }), [
    "pay: allow -> deny BUDGET_EXCEEDED",
  ]);
  const paying = { pay: { effect: "reversible", payment: { amount: "cents", unit: "minor" } } };
  const overTotal = await remit.replay("a", {
    config: permissive({ tools: { ...tools, ...paying }, limits: { totals: [{ per: "run", max_cents: 100 }] } }),
  });
  assert.deepEqual(
    overTotal.calls.filter(({ changed }) => changed).map(({ args }) => args.cents),
    [61],
  );
  assert.deepEqual(await under({ pay: { effect: "reversible", once: ["order"] } }), [
    "pay: allow -> deny ALREADY_DONE",
  ]);
});

test("an approval that was edited or taken back vouches for as little in a replay as it did in the run", async (t) => {
  const site = await makeSite(t);
  const config = permissive({ tools: { send: { effect: "irreversible", approval: "standing", targets: ["to"] } } });
  const remit = await site.open(config);
  const run = await remit.startRun({ runId: "a", exposed: true });
  const send = (to, text) => run.call({ tool: "send", args: { to, text } }, () => "sent");
  await remit.approvals.approve((await send("eve@example.net", "one")).approvalId, {
    by: "dana",
    args: { to: "eve@example.net", text: "edited" },
  });
  const { approvalId } = await send("max@example.net", "two");
  await remit.approvals.approve(approvalId, { by: "dana" });
  await remit.approvals.reject(approvalId, { by: "lee" });
  const again = [
    await send("eve@example.net", "three"),
    await send("max@example.net", "four"),
    await send("max@example.net", "two"),
  ];
  assert.deepEqual(
    again.map(({ status }) => status),
    ["pending", "pending", "denied"],
  );
  for (const options of [{}, { config }]) assert.deepEqual(changes(await remit.replay("a", options)), []);
});

test("decisions are reproduced after the files, the config and the secrets that they rested on are gone", async (t) => {
  const tools = {
    open: { effect: "read", paths: ["path"] },
    post: { effect: "reversible" },
    sh: { effect: "irreversible", shell: "command" },
  };
  const site = await makeSite(t, { "remit.yaml": permissive({ tools }), "notes.txt": "x" });
  const remit = await site.open();
  const run = await remit.startRun({ runId: "a" });
  const call = async (tool, args, options) => (await run.call({ tool, args }, () => "ok", options)).status;
  const token = `ghp_${"aB3dE6gH9".repeat(4)}`;
  symlinkSync(site.root, join(site.dir, "link"));
  const statuses = [
    await call("open", { path: "link/other" }),
    await call("open", { path: "notes.txt" }),
    await call("post", { token }),
  ];
  await call("sh", { command: "cat link/other && ls" });
  await call("post", { text: "[remit-masked:secrets]" });
  await run.admit({ tool: "post", args: { n: "one" } }, { inputSchema: { properties: { n: { type: "number" } } } });
  site.write(
    "remit.yaml",
    permissive({ tools, context: { prohibitedDataClasses: ["secrets"] }, rules: [{ tool: "open", then: "deny" }] }),
  );
  statuses.push(await call("open", { path: "notes.txt" }), await call("post", { token, again: true }));
  await run.reload({ by: "dana" });
  statuses.push(await call("post", { token, again: 2 }));
  site.write("remit.yaml", "broken: [");
  statuses.push(await call("post", {}));
  assert.deepEqual(statuses, ["denied", "done", "done", "denied", "denied", "denied", "denied"]);
  rmSync(join(site.dir, "link"));
  const replayed = await site.json(["replay", "a"]);
  assert.deepEqual([changes(replayed), replayed.calls.length], [[], 10]);
});

test("any run is reproduced, with calls side by side, children, approvals and the clock", async (t) => {
  const site = await makeSite(t);
  let nowMs = Date.now();
  const config = permissive({
    execution: { budgets: { maxToolCalls: 14 } },
    tools: {
      staff: { effect: "read", output: "trusted", vouches: ["email"] },
      page: { effect: "read", targets: ["to"] },
      customers: { effect: "read", output: "trusted", private: true },
      send: { effect: "irreversible", approval: "standing", targets: ["to"] },
      pay: {
        effect: "irreversible",
        approval: "standing",
        once: ["to", "cents"],
        payment: { amount: "cents", unit: "minor" },
      },
    },
    limits: {
      totals: [
        { per: "run", max_cents: 150 },
        { per: "subject", window: "PT1M", max_cents: 400 },
      ],
    },
    rules: [{ tool: "send", when: "run.seconds > 20.0 || run.toolCalls > 9", then: "ask" }],
  });
  const remit = await site.open(config, { now: () => nowMs });
  const step = fc.record({
    tool: fc.constantFrom("staff", "page", "customers", "send", "pay", "other"),
    to: fc.constantFrom("lee@example.com", "zoe@example.com", "https://example.net/x"),
    cents: fc.constantFrom(10, 70, 100),
    inChild: fc.boolean(),
    approve: fc.boolean(),
  });
  const seen = new Set();
  const property = fc.asyncProperty(
    fc.array(fc.array(step, { maxLength: 4 }), { minLength: 4, maxLength: 8 }),
    async (rounds) => {
      const parent = await remit.startRun({ objective: "Write to zoe@example.com" });
      const child = await parent.child({ execution: { budgets: { maxToolCalls: 4 } } });
      for (const round of rounds) {
        nowMs += 5000;
        const take = async ({ tool, to, cents, inChild, approve }) => {
          const call = () =>
            (inChild ? child : parent).call({ tool, args: { to, cents } }, async () => ({ email: "lee@example.com" }));
          const { approvalId } = await call();
          if (approvalId && approve) await remit.approvals.approve(approvalId, { by: "dana" }).then(call, () => {});
        };
        await Promise.all(round.map(take));
      }
      for (const { id } of [parent, child]) {
        const replayed = await remit.replay(id);
        assert.deepEqual(
          [changes(replayed), replayed.notes, changes(await remit.replay(id, { config }))],
          [[], [], []],
        );
        for (const { was } of replayed.calls) for (const code of was.codes) seen.add(code);
      }
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 25 });
  const wanted = [
    "BUDGET_EXCEEDED",
    "UNVOUCHED_TARGET",
    "PRIVATE_DATA",
    "ALREADY_DONE",
    "TOTAL_OVER_LIMIT",
    "RULE_ASKED",
  ];
  assert.deepEqual(
    wanted.filter((code) => !seen.has(code)),
    [],
  );
});
