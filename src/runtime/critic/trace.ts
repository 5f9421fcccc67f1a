// A run's calls and those of its children, read from their records. The critic believes nothing else.
import type { Effect } from "../../config/effects.ts";
import type { Json, JsonObject } from "../../formats/json.ts";
import type { Reader } from "../../store/store.ts";
import type { CallInput } from "../prepare.ts";
import { Recent } from "../recent.ts";
import { type RecordRef, readPayload, readReceipt, readRecords, type StoredRecord } from "../records.ts";
import type { CallOutput } from "../results.ts";
import type { RunDoc } from "../run-doc.ts";

export interface TracedCall {
  id: string;
  tool: string;
  effect: Effect;
  /** `denied`, `pending`, `running`, `done`, `failed` or `unknown`. */
  status: string;
  /** Whether it ran on a person's word. */
  approved: boolean;
  atMs: number;
  /** Its latest record, and that record's `jti`. */
  record: RecordRef;
  jti: string;
  /** Read on demand, by `withPayloads`. */
  args?: JsonObject;
  value?: Json;
}

/** What has been read of one run, so that judging after each call reads each record once. */
interface Read {
  calls: TracedCall[];
  /** The place in `calls` of each call that has not ended. */
  open: Map<string, number>;
  last?: Pick<StoredRecord, "seq" | "receipt">;
}

const reads = new Recent<Read>(100);

function statusOf({ type, data }: StoredRecord): string | undefined {
  if (type === "ActionDenied") return "denied";
  if (type === "ActionAllowed") return "running";
  if (type === "ApprovalRequested") return "pending";
  if (type !== "ActionSettled" && type !== "ActionResolved") return undefined;
  return data.status === "unreported" ? "unknown" : String(data.status);
}

async function callsOf(reader: Reader, runId: string, nonce: string): Promise<TracedCall[]> {
  let read = reads.get(nonce);
  // The store may have been restored from a backup since.
  if (!read || (read.last && (await readReceipt(reader, { runId, seq: read.last.seq })) !== read.last.receipt))
    read = reads.set(nonce, { calls: [], open: new Map() });
  for await (const record of readRecords(reader, runId, (read.last?.seq ?? -1) + 1)) {
    const { seq, receipt, callId: id, tool, data, atMs } = record;
    if (seq <= (read.last?.seq ?? -1)) continue;
    read.last = { seq, receipt };
    if (record.type === "PayloadsErased") read.calls = read.calls.map(({ args, value, ...call }) => call);
    const status = statusOf(record);
    if (!status || id === null || tool === null) continue;
    const at = read.open.get(id) ?? read.calls.length;
    const earlier = read.calls[at];
    const approved = data.codes.includes("APPROVED") || data.codes.includes("GRANTED") || earlier?.approved === true;
    const effect = (data.effect ?? earlier?.effect ?? "irreversible") as Effect;
    const call = { id, tool, effect, status, approved, atMs, record: { runId, seq }, jti: data.jti };
    // A refused second attempt says nothing of one that is running or unknown.
    if (status === "denied" && earlier && earlier.status !== "pending") read.calls.push(call);
    else {
      read.calls[at] = call;
      if (["pending", "running", "unknown"].includes(status)) read.open.set(id, at);
      else read.open.delete(id);
    }
  }
  return read.calls;
}

const FAMILY = `WITH RECURSIVE below (id) AS (
  SELECT id FROM runs WHERE id = ? UNION SELECT runs.id FROM runs JOIN below ON runs.parent_id = below.id)
  SELECT doc FROM runs JOIN below ON runs.id = below.id`;

/** Each run's calls in the order in which they were first recorded. */
export async function readTrace(reader: Reader, runId: string): Promise<TracedCall[]> {
  const lists: TracedCall[][] = [];
  for (const row of await reader.all<{ doc: string }>(FAMILY, runId)) {
    const { id, nonce }: RunDoc = JSON.parse(row.doc);
    lists.push(await callsOf(reader, id, nonce));
  }
  return lists.flat();
}

/** Adds a call's arguments and result, which are empty once erased. */
export async function withPayloads(reader: Reader, call: TracedCall, result: boolean): Promise<TracedCall> {
  call.args ??= (await readPayload<CallInput | null>(reader, call.record, "input"))?.args ?? {};
  if (result && call.value === undefined)
    call.value = (await readPayload<CallOutput | null>(reader, call.record, "output"))?.value ?? null;
  return call;
}
