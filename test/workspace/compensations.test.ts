import assert from "node:assert/strict";
import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { NotExecuted } from "remit-runtime";
import { counted, permissive, ROOT, receiptsOf } from "../support/site.ts";
import { dana, start } from "./support.ts";

const compensate = { tool: "cancel", args: { id: "result.id", seats: "args.seats", attempt: "1" } };
const tools = {
  book: { effect: "reversible", output: "trusted", compensate },
  cancel: { effect: "reversible" },
  mail: { effect: "irreversible", approval: "standing" },
};
const statuses = ({ compensations }) => compensations.map(({ args, status }) => `${args.id} ${status}`);

async function booked(t, ids, more = {}) {
  const started = await start(t, {}, { tools: { ...tools, ...more } });
  for (const id of ids) await started.call("book", { seats: 2 }, () => ({ id }), `book-${id[0]}`);
  return started;
}

test("compensations run in reverse, once, with receipts; what has none is listed", async (t) => {
  const { run, call } = await booked(t, ["a", "b"]);
  await call("mail", {}, () => "sent", "mail");
  await run.call({ tool: "book", args: { seats: 9 } }, () => Promise.reject(new Error("full")));
  const cancel = counted();
  assert.deepEqual(statuses(await run.previewUndo()), ["b planned", "a planned"]);
  const undos = await Promise.all([1, 2].map(() => run.undo({ ...dana, tools: { cancel } })));
  assert.deepEqual(undos.flatMap(statuses).sort(), ["a done", "b done"]);
  assert.deepEqual(
    cancel.calls,
    ["b", "a"].map((id) => ({ id, seats: 2, attempt: 1 })),
  );
  assert.deepEqual(
    undos[0].cannotUndo.map(({ callId }) => callId),
    ["mail"],
  );
  assert.deepEqual(statuses(await run.undo({ ...dana, tools: { cancel } })), []);
  assert.equal((await receiptsOf(run)).filter(({ result }) => result.reason_codes[0] === "COMPENSATION").length, 4);
});

test("a compensation that had no effect is tried again, and one that broke off only if it is idempotent", async (t) => {
  const failing = ({ id }) => Promise.reject(id === "a" ? new NotExecuted("busy") : new Error("timeout"));
  const { run } = await booked(t, ["a", "b"]);
  assert.deepEqual(statuses(await run.undo(dana)), ["b failed", "a failed"]);
  assert.deepEqual(statuses(await run.undo({ ...dana, tools: { cancel: failing } })), ["b unknown", "a failed"]);
  const again = await run.undo({ ...dana, tools: { cancel: counted() } });
  assert.deepEqual([statuses(again), again.cannotUndo[0].callId], [["a done"], "book-b"]);

  const safe = await booked(t, ["b"], { cancel: { effect: "reversible", idempotent: true } });
  const keys = [];
  const cancel = (args, { idempotencyKey }) => keys.push(idempotencyKey) === 1 && failing(args);
  for (const status of ["b unknown", "b done"])
    assert.deepEqual(statuses(await safe.run.undo({ ...dana, tools: { cancel } })), [status]);
  assert.equal(keys[0], keys[1]);
});

test("no compensation runs on a masked value or a result that lacks its field", async (t) => {
  const { run, call } = await booked(t, [`ghp_${"aB3dE5gH7j".repeat(4).slice(0, 36)}`]);
  await call("book", { seats: 1 }, () => ({}), "bare");
  const cancel = counted();
  const { cannotUndo } = await run.undo({ ...dana, tools: { cancel } });
  assert.deepEqual(cancel.calls, []);
  assert.match(cannotUndo[0].message, /compensate.args.id fails/);
  assert.match(cannotUndo[1].message, /masked/);
});

test("remit undo runs compensations on the config's servers", async (t) => {
  const { site } = await start(t, { "../shelf/a": "x" });
  const shelf = join(site.root, "shelf");
  const server = join(ROOT, "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
  const back = { tool: "move_file", args: { source: "args.destination", destination: "args.source" } };
  const servers = { shelf: { command: process.execPath, args: [server, shelf] } };
  site.write("remit.yaml", permissive({ servers, tools: { move_file: { effect: "reversible", compensate: back } } }));
  const run = await (await site.open()).startRun();
  const args = { source: join(shelf, "a"), destination: join(shelf, "b") };
  await run.call({ tool: "move_file", args }, () => renameSync(args.source, args.destination));
  const { code, stdout, stderr } = await site.cli(["undo", run.id, "--yes"]);
  assert.equal(code, 0, stdout + stderr);
  assert.deepEqual([existsSync(args.source), existsSync(args.destination)], [true, false]);
});
