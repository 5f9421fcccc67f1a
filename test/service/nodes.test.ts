import assert from "node:assert/strict";
import { test } from "node:test";
import { verifyReceipts } from "remit-runtime/verify";
import { HAS_POSTGRES } from "../support/postgres.ts";
import { eventually, skipWithout } from "../support/site.ts";
import { postgresFor, STORE } from "../support/store.ts";
import { client, makeService, makeServiceSite, receiver, SUPPORT, startNode } from "./support.ts";

const WORKERS = 12;
const CALLS = 20;

test("of two nodes on PostgreSQL one is killed under load, and no command or event is lost or doubled", async (t) => {
  if (skipWithout(t, HAS_POSTGRES, "PostgreSQL")) return;
  const site = await makeServiceSite(t, { ...SUPPORT, service: { webhookHosts: ["127.0.0.1"] } });
  if (STORE !== "postgres") Object.assign(site.env, (await postgresFor(t)).env);
  const hook = await receiver(t);
  const [doomed, survivor] = await Promise.all([startNode(site), startNode(site)]);
  const token = async (role) => (await site.json(["tokens", "create", "--name", "one", "--role", role])).token;
  const [agentToken, adminToken] = [await token("agent"), await token("admin")];
  const [onDoomed, onSurvivor] = [doomed, survivor].map(({ url }) => client(url, agentToken));
  const admin = client(survivor.url, adminToken);
  await admin.request("POST", "/subscriptions", { webhook: { url: hook.url } });
  const before = await client(doomed.url, adminToken).stream();

  const accepted = [];
  let cutOff = 0;
  /** Every third command goes to both nodes at once. Any that gets no answer is sent again, under its id. */
  async function send(type, data, id) {
    const first = onDoomed.send(type, data, id).catch((error) => {
      if (error instanceof assert.AssertionError) throw error;
      cutOff++;
      return onSurvivor.send(type, data, id);
    });
    const [result, twin = result] = await Promise.all([
      first,
      accepted.length % 3 ? undefined : onSurvivor.send(type, data, id),
    ]);
    assert.deepEqual([twin.status, twin.receipt], [result.status, result.receipt]);
    if (accepted.push(id) === WORKERS * CALLS) doomed.child.kill("SIGKILL");
    return result;
  }
  const runIds = await Promise.all([1, 2, 3].map(async (run) => (await send("StartRun", {}, `start-${run}`)).runId));
  await eventually(() => before.events.length > 0);
  await Promise.all(
    Array.from({ length: WORKERS }, async (_, worker) => {
      const runId = runIds[worker % runIds.length];
      for (let call = 0; call < CALLS; call++) {
        const id = `${worker}-${call}`;
        const args = { to: "sam@example.com", id };
        const { status, callId } = await send("ProposeAction", { runId, tool: "send_email", args }, `propose-${id}`);
        assert.equal(status, "admitted");
        await send("ReportOutcome", { runId, callId, status: "done", value: id }, `report-${id}`);
      }
    }),
  );
  assert.ok(cutOff > 0);

  const events = await admin.events();
  assert.deepEqual(events.map(({ data }) => data.correlationId).sort(), accepted.toSorted());
  await before.ended;
  assert.ok(before.events.length < events.length);
  const after = await admin.stream({}, before.events.at(-1).id);
  await eventually(() => before.events.length + after.events.length >= events.length);
  const ids = events.map(({ id }) => id);
  assert.deepEqual(
    [...before.events, ...after.events].map(({ id }) => id),
    ids,
  );
  const hooked = () => [...new Set(hook.requests.map(({ headers }) => headers["webhook-id"]))];
  await eventually(() => hooked().length === ids.length, 120_000);
  assert.deepEqual(hooked(), ids);

  const { pem } = await admin.query("get-keys");
  for (const runId of runIds) {
    assert.equal((await admin.query("get-run", { runId })).run.spent.toolCalls, (WORKERS * CALLS) / runIds.length);
    const { receipts } = await admin.query("list-receipts", { runId });
    assert.deepEqual((await verifyReceipts(receipts.join("\n"), { keys: pem })).problems, []);
  }
});

test("a node that dies before or after any one commit leaves each command to run once on another", async (t) => {
  const { site, as, admin } = await makeService(t);
  const remit = await site.open();
  const dying = await site.serve(remit, { consoleOnly: true });
  const [agent, approver] = [await as("agent", "bot"), await as("approver", "dana")];
  const { store } = remit.core;
  const real = { transact: store.transact.bind(store), all: store.all.bind(store) };
  // Each commit has two moments: the one before it, and the one after.
  let [moment, diesAt] = [0, 0];
  const pass = (step) => {
    moment += step;
    if (moment >= diesAt) throw new Error("the node is dead");
  };
  store.all = async (...query) => pass(0) ?? real.all(...query);
  store.transact = async (locks, job) => {
    const step = Number(locks[0].startsWith("family:"));
    pass(step);
    const result = await real.transact(locks, job);
    return pass(step) ?? result;
  };

  let expected;
  for (let last = Number.POSITIVE_INFINITY; diesAt <= last; ) {
    [moment, diesAt] = [0, expected ? diesAt + 1 : Number.POSITIVE_INFINITY];
    let sent = 0;
    const send = async (sender, type, data) => {
      const id = `${diesAt}/${sent++}`;
      const { status, body } = await client(dying.url, sender.token).post(type, data, id);
      return status === 201 ? body.result : sender.send(type, data, id);
    };
    const { runId } = await send(agent, "StartRun", {});
    const call = { runId, tool: "refund", args: { cents: 9 } };
    const { approvalId } = await send(agent, "ProposeAction", call);
    await send(approver, "ApproveAction", { approvalId, args: { cents: 5 } });
    const { status, callId, editedArgs } = await send(agent, "ProposeAction", call);
    assert.deepEqual([status, editedArgs], ["admitted", { cents: 5 }], `dead at moment ${diesAt}`);
    assert.equal((await send(agent, "ReportOutcome", { runId, callId, status: "done", value: 1 })).value, 1);
    await send(agent, "ReportUsage", { runId, inputTokens: 3 });
    assert.equal((await send(agent, "ProposeAction", { ...call, callId })).status, "done");
    assert.equal((await send(agent, "CompleteRun", { runId })).state, "completed");
    const story = (await admin.events({ runId })).map(
      ({ type, data }) => `${data.correlationId.split("/")[1]} ${type}`,
    );
    if (!expected) [expected, last, diesAt] = [story, moment, 0];
    assert.deepEqual(story, expected, `dead at moment ${diesAt}`);
  }
  assert.ok(diesAt > 16);
  Object.assign(store, real);
});
