import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import Ajv2020 from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import { unzipSync } from "fflate";
import { verify } from "remit-runtime/verify";
import { eventually, finished, ROOT } from "../support/site.ts";
import { makeScene } from "./scene.ts";
import { envelope, makeService, SUPPORT } from "./support.ts";

const ids = (events) => events.map((event) => event.id);

test("events of every door are listed in one order, by page and by filter", async (t) => {
  let nowMs = Date.parse("2030-05-01T23:00:00Z");
  const { remit, agent, auditor } = await makeService(t, SUPPORT, { now: () => nowMs });
  const local = await remit.startRun();
  // More than one window of the scan, with what is looked for at both ends.
  const read = (_, id) => local.call({ tool: "read_ticket", args: { id } }, () => id);
  await Promise.all(Array.from({ length: 10_100 }, read));
  nowMs = Date.parse("2030-05-02T01:00:00Z");
  const { runId } = await agent.send("StartRun");
  await agent.send("ProposeAction", { runId, tool: "note", args: { forbidden: 1 } });

  const all = await auditor.events();
  assert.equal(new Set(ids(all)).size, 10_103);
  const last = ids(all.slice(-2));
  assert.deepEqual(ids(await auditor.events({ type: "RunStarted", limit: 1 })), [all[0].id, last[0]]);
  for (const filter of [{ runId }, { from: "2030-05-02" }, { after: all.at(-3).id }]) {
    assert.deepEqual(ids(await auditor.events(filter)), last);
  }
  assert.deepEqual(ids(await agent.events()), last);
  assert.deepEqual(ids(await auditor.events({ type: "RunStarted,ActionDenied", to: "2030-05-01" })), [all[0].id]);
  assert.deepEqual(await auditor.get("/events", { source: "elsewhere" }), { events: [] });
  assert.equal((await auditor.get("/events", { source: all[0].source })).events.length, 100);

  const found = async (filter) => (await auditor.query("search-records", filter)).records.map(({ data }) => data.jti);
  assert.deepEqual(await found({ text: "RULES[0]" }), [last[1]]);
  assert.deepEqual(await found({ type: "RunStarted" }), [last[0], all[0].id]);
  assert.deepEqual(await found({ text: "%" }), []);
  const { buckets, denying } = await auditor.query("count-decisions", { minutes: 1440, buckets: 2 });
  assert.deepEqual(buckets, [
    { at: "2030-05-01T00:00:00.000Z", allow: 10_100, step_up: 0, deny: 0 },
    { at: "2030-05-02T00:00:00.000Z", allow: 0, step_up: 0, deny: 1 },
  ]);
  assert.deepEqual(denying, [{ rule: "rules[0]", tool: "note", calls: 1 }]);
  const page = await auditor.query("list-records", { runId: local.id, limit: 2 });
  const older = await auditor.query("list-records", { runId: local.id, limit: 1, before: page.next });
  assert.deepEqual(
    [...page.records, ...older.records].map(({ seq }) => seq),
    [10_100, 10_099, 10_098],
  );
});

test("a stream starts at the present, shows other processes' events, and resumes with no gap", async (t) => {
  const { site, service, agent, auditor } = await makeService(t);
  const { runId } = await agent.send("StartRun");
  await auditor.request("HEAD", "/events/stream");
  await eventually(() => service.listeners === 0);
  const first = await auditor.stream();
  const awaited = await agent.stream({ correlationId: "later" });
  await agent.send("ProposeAction", { runId, tool: "note" }, "later");
  await eventually(() => first.events.length === 1 && awaited.events.length === 1);
  assert.deepEqual([awaited.events[0].type, awaited.events[0].sseId], ["ActionAllowed", awaited.events[0].id]);
  first.close();
  await Promise.all(Array.from({ length: 600 }, () => agent.send("ReportUsage", { runId })));
  const second = await auditor.stream({}, first.events[0].id);
  assert.equal((await site.cli(["stop", runId])).code, 0);
  await eventually(() => second.events.at(-1)?.type === "RunSealed");
  assert.deepEqual(ids([...first.events, ...second.events]), ids(await auditor.events()).slice(1));
  const lost = await auditor.request("GET", "/events/stream", undefined, { "last-event-id": "unheard-of-1" });
  assert.equal(lost.status, 400);
});

test("each answer fits the schema that the service publishes for it", async (t) => {
  const { admin, run, questions } = await makeScene(t);
  const ajv = addFormats(new Ajv2020({ strict: false }));
  const fits = (schema, value, what) => assert.ok(ajv.validate(schema, value), `${what}: ${ajv.errorsText()}`);
  const { paths } = await admin.get("/openapi.json");
  const { requestBody, responses } = paths["/commands"].post;
  const own = { runId: "own" };
  const commands = [
    ["StartRun", own],
    ["RecordUserInput", { ...own, text: "Hello" }],
    ["ProposeAction", { ...own, tool: "read_ticket", callId: "c" }],
    ["ReportOutcome", { ...own, callId: "c", status: "failed", error: "No such ticket" }],
    ["ReportUsage", { ...own, cost: 0.1 }],
    ["ApproveAction", { approvalId: questions.refund }],
    ["RejectAction", { approvalId: questions.email }],
    ["CompleteRun", own],
    ["TerminateRun", own],
  ];
  for (const [type, data] of commands) {
    const command = envelope(type, data);
    const schema = await admin.get(`/commands/${command.dataschema}`);
    fits(schema, data, type);
    fits(requestBody.content["application/json"].schema, command, type);
    fits(
      responses[201].content["application/json"].schema,
      { id: type, result: await admin.send(type, data, type) },
      type,
    );
    assert.ok(
      (await admin.events({ correlationId: type })).some((event) => schema.produces.includes(event.type)),
      type,
    );
  }
  const given = { runId: run.id, approvalId: questions.file, seq: 1, id: "StartRun" };
  for (const { schema, dataschema } of (await admin.get("/queries")).queries) {
    const { parameters, response } = await admin.get(new URL(dataschema).pathname);
    const needed = (parameters.required ?? []).map((name) => [name, given[name]]);
    fits(response, await admin.query(schema, needed), schema);
  }
  for (const { dataschema, data, type } of new Map(
    (await admin.events()).map((event) => [event.type, event]),
  ).values()) {
    fits(await admin.get(`/events/${dataschema}`), data, type);
  }
});

test("an export downloads as one file that verifies, and leaves nothing behind", async (t) => {
  const { site, service, agent, auditor } = await makeService(t);
  const { runId } = await agent.send("StartRun", { runId: 'a "run"/..' });
  await agent.send("CompleteRun", { runId });
  const headers = { authorization: `Bearer ${auditor.token}` };
  const response = await fetch(`${service.url}/export?${new URLSearchParams({ runId })}`, { headers });
  assert.equal(response.headers.get("content-disposition"), 'attachment; filename="remit-a_run_...zip"');
  const { ok, complete } = await verify(unzipSync(await response.bytes()), {
    keys: (await auditor.query("get-keys")).pem,
  });
  assert.deepEqual({ ok, complete }, { ok: true, complete: true });
  assert.equal((await auditor.request("GET", "/export?runId=none")).status, 404);
  await eventually(() => !readdirSync(site.home).some((name) => name.startsWith("download-")));
});

test("the Python example governs its tools", async (t) => {
  const example = `${ROOT}/examples/python`;
  const { service, agent, approver } = await makeService(t, readFileSync(`${example}/remit.yaml`, "utf8"));
  const env = { PATH: process.env.PATH, REMIT_URL: service.url, REMIT_TOKEN: agent.token };
  const python = spawn("python3", ["-B", `${example}/agent.py`], { env });
  t.after(() => python.kill());
  const ended = finished(python);
  const { id: approvalId, args } = await eventually(async () => (await approver.query("list-approvals")).approvals[0]);
  await approver.send("ApproveAction", { approvalId, args: { ...args, cents: 10_000 } });
  const { code, stdout, stderr } = await ended;
  assert.equal(code, 0, stderr);
  assert.deepEqual(
    stdout
      .replace(/: args.*/g, "")
      .trim()
      .split("\n"),
    [
      "refunded 1500 cents of order A-1",
      "waiting for a person: Large refund",
      "refunded 10000 cents of order A-2",
      "refused: Above what support may refund",
      "the run is completed",
    ],
  );
});
