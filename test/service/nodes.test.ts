import assert from "node:assert/strict";
import { test } from "node:test";
import { verifyReceipts } from "remit-runtime/verify";
import { HAS_POSTGRES } from "../support/postgres.ts";
import { eventually, skipWithout } from "../support/site.ts";
import { postgresFor, STORE } from "../support/store.ts";
import { client, makeServiceSite, receiver, SUPPORT, startNode } from "./support.ts";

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
  assert.ok(before.events.length > 0 && before.events.length < events.length);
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
