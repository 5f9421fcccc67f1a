// The log: every record of every run in one order, with no gap. It is written after the calls, never on their path.
import { toBase64 } from "../../ledger/bytes.ts";
import { leafHash } from "../../ledger/merkle.ts";
import type { Reader, SqlValue, Store, Transaction } from "../../store/store.ts";
import { type RecordRow, type StoredRecord, toRecord } from "../records.ts";
import { nodesAfter } from "./tree.ts";

export interface LoggedRecord extends StoredRecord {
  position: number;
}

/** Bounds how long one step holds SQLite's write lock: a few milliseconds. */
const RECORDS_PER_STEP = 1000;
const ROWS_PER_INSERT = 50;
const PAGE_ROWS = 500;

const COLUMNS = `records.run_id AS "runId", records.seq, records.at_ms AS "atMs", records.type, records.decision,
  tool, call_id AS "callId", data, receipt`;

export async function logSize(reader: Reader): Promise<number> {
  const query = "SELECT COALESCE(MAX(position) + 1, 0) AS size FROM log";
  return (await reader.get<{ size: number }>(query))?.size ?? 0;
}

function insertAll(tx: Transaction, table: string, rows: SqlValue[][]): void {
  for (let at = 0; at < rows.length; at += ROWS_PER_INSERT) {
    const some = rows.slice(at, at + ROWS_PER_INSERT);
    const marks = some.map((row) => `(${row.map(() => "?").join(",")})`).join(",");
    tx.write(`INSERT INTO ${table} VALUES ${marks}`, ...some.flat());
  }
}

/** Ascending numbers as unbroken ranges. On PostgreSQL a gap may be a row that has yet to commit. */
function rangesOf(ids: number[]): [number, number][] {
  const ranges: [number, number][] = [];
  for (const id of ids) {
    const last = ranges.at(-1);
    if (last && id <= last[1] + 1) last[1] = id;
    else ranges.push([id, id]);
  }
  return ranges;
}

/** A row of `unlogged`. */
interface Waiting {
  id: number;
  runId: string;
  firstSeq: number;
  count: number;
}

/** Their records, in their order. Each run is read by its key: given a join, PostgreSQL scans all records. */
async function recordsOf(store: Store, taken: Waiting[]): Promise<RecordRow[]> {
  const query = `SELECT ${COLUMNS} FROM records WHERE run_id = ? AND seq >= ? AND seq < ?`;
  const found = new Map<string, RecordRow>();
  for (const [runId, ranges] of Map.groupBy(taken, (range) => range.runId)) {
    const start = Math.min(...ranges.map(({ firstSeq }) => firstSeq));
    const end = Math.max(...ranges.map(({ firstSeq, count }) => firstSeq + count));
    for (const row of await store.all<RecordRow>(query, runId, start, end)) found.set(`${row.seq} ${runId}`, row);
  }
  return taken.flatMap(({ runId, firstSeq, count }) =>
    Array.from({ length: count }, (_, index) => found.get(`${firstSeq + index} ${runId}`) ?? []).flat(),
  );
}

/**
 * Logs the oldest records that wait, and returns the last row of `unlogged` that it took. The reading and hashing
 * happen before the lock is taken; if another process has logged anything meanwhile, they are thrown away.
 */
async function step(store: Store): Promise<number | undefined> {
  const size = await logSize(store);
  const waiting = await store.all<Waiting>(
    `SELECT id, run_id AS "runId", first_seq AS "firstSeq", last_seq - first_seq + 1 AS count
      FROM unlogged ORDER BY id LIMIT ${RECORDS_PER_STEP}`,
  );
  let total = 0;
  const taken = waiting.filter(({ count }) => {
    total += count;
    return total - count < RECORDS_PER_STEP;
  });
  const lastId = taken.at(-1)?.id;
  if (lastId === undefined) return Number.POSITIVE_INFINITY;
  const records = await recordsOf(store, taken);
  const leaves = records.map(({ receipt }) => leafHash(receipt));
  const rows = records.map(({ runId, seq, atMs, type, decision, data }, index) => {
    const { jti, correlationId } = JSON.parse(data);
    const correlation = typeof correlationId === "string" ? correlationId : null;
    const leaf = toBase64(leaves[index] as Uint8Array);
    return [size + index, runId, seq, splitJti(jti).nonce, atMs, type, decision, correlation, leaf];
  });
  const nodes = await nodesAfter(store, size, leaves);
  const ids = taken.map(({ id }) => id);
  return store.transact(["log"], async (tx) => {
    if ((await logSize(tx)) !== size) return undefined;
    insertAll(tx, "log", rows);
    insertAll(tx, "log_nodes", nodes);
    for (const range of rangesOf(ids)) tx.write("DELETE FROM unlogged WHERE id BETWEEN ? AND ?", ...range);
    tx.sync();
    return lastId;
  });
}

async function catchUp(store: Store): Promise<number> {
  const newestId = (await store.get<{ id: number | null }>("SELECT MAX(id) AS id FROM unlogged"))?.id ?? 0;
  for (let doneId = 0; doneId < newestId; ) doneId = (await step(store)) ?? doneId;
  return logSize(store);
}

const queues = new WeakMap<Store, { running: Promise<unknown>; next?: Promise<number> | undefined }>();

/** Gives a position to every record that was committed before this call. Returns the size of the log. */
export function sequence({ store }: { store: Store }): Promise<number> {
  const queue = queues.get(store) ?? { running: Promise.resolve() };
  queues.set(store, queue);
  // A pass that has begun may miss the caller's records, so callers share the one that comes after it.
  if (queue.next) return queue.next;
  const next = queue.running.then(() => {
    queue.next = undefined;
    return catchUp(store);
  });
  queue.next = next;
  queue.running = next.catch(() => {});
  return next;
}

function splitJti(jti: string): { nonce: string; seq: number } {
  const [, nonce = "", seq = -1] = /^(\w+)-(0|[1-9]\d{0,14})$/.exec(jti) ?? [];
  return { nonce, seq: Number(seq) };
}

/** Where the receipt, or event, with this id stands in the log. */
export async function positionOf(reader: Reader, jti: string): Promise<number | undefined> {
  const { nonce, seq } = splitJti(jti);
  const query = "SELECT position FROM log WHERE nonce = ? AND seq = ?";
  return (await reader.get<{ position: number }>(query, nonce, seq))?.position;
}

const JOINED = `SELECT position, ${COLUMNS} FROM log JOIN records ON records.run_id = log.run_id AND records.seq = log.seq`;
type LoggedRow = RecordRow & { position: number };

/** The records at the positions from `start` up to `end`. */
export async function readLog(reader: Reader, start: number, end = start + 1): Promise<LoggedRecord[]> {
  const rows = await reader.all<LoggedRow>(
    `${JOINED} WHERE position >= ? AND position < ? ORDER BY position`,
    start,
    end,
  );
  return rows.map(toRecord) as LoggedRecord[];
}

/** SQLite answers at once, so a long read has to step aside by itself, or a service would serve nobody meanwhile. */
export const stepAside = (): Promise<void> => new Promise(setImmediate);

/** The records from `start` up to `end`, a page at a time. */
export async function* pagesOfRange(reader: Reader, start: number, end: number): AsyncGenerator<LoggedRecord[]> {
  for (let at = start; at < end; at += PAGE_ROWS) {
    await stepAside();
    yield readLog(reader, at, Math.min(end, at + PAGE_ROWS));
  }
}

/** A run's records among the first `size` of the log, a page at a time. */
export async function* pagesOfRun(reader: Reader, nonce: string, size: number): AsyncGenerator<LoggedRecord[]> {
  const query = `${JOINED} WHERE nonce = ? AND log.seq >= ? AND log.seq < ? ORDER BY log.seq`;
  for (let seq = 0; ; seq += PAGE_ROWS) {
    await stepAside();
    const rows = await reader.all<LoggedRow>(query, nonce, seq, seq + PAGE_ROWS);
    const page = rows.filter(({ position }) => position < size).map(toRecord) as LoggedRecord[];
    yield page;
    if (page.length < PAGE_ROWS) return;
  }
}
