import type { Budgets, RunState } from "../formats/contract.ts";
import { isSealed } from "../policy/budgets.ts";
import type { Spend } from "../policy/types.ts";
import type { Core } from "./core.ts";
import { rootOf } from "./frame.ts";
import { recover } from "./recovery.ts";
import { catchUpWithTime, endingByTime } from "./renewal.ts";
import { type RunDoc, readDocs } from "./run-doc.ts";
import { Seat } from "./seat.ts";

export interface RunSummary {
  id: string;
  state: RunState;
  subject: string;
  principal: string | undefined;
  objective: string;
  workspace: string;
  door: string;
  parentId: string | undefined;
  successorId: string | undefined;
  startedAt: string;
  activeAt: string;
  receipts: number;
  /** Questions that wait for a person. */
  waiting: number;
  exposed: boolean;
  spent: Spend;
  budgets: Budgets;
}

export interface RunFilter {
  /** Only runs that are not sealed. */
  open?: boolean | undefined;
  subject?: string | undefined;
  /** Only runs that started before this run, for paging. */
  before?: string | undefined;
  /** Default: 50. */
  limit?: number | undefined;
}

export function summarize({ frame: { doc, policy, start }, lineage }: Seat): RunSummary {
  const { id, state, principal, door, parentId, successorId, spent, waiting } = doc;
  return {
    id,
    state,
    subject: policy.contract.authority.subject,
    principal,
    objective: start.intent.objective,
    workspace: policy.document.workspace,
    door,
    parentId,
    successorId,
    startedAt: new Date(doc.startedMs).toISOString(),
    activeAt: new Date(doc.activeMs).toISOString(),
    receipts: doc.length,
    waiting: isSealed(state) ? 0 : waiting,
    exposed: rootOf(lineage).doc.labels?.exposed ?? true,
    spent,
    budgets: policy.contract.execution.budgets,
  };
}

/** Records what time has done to a run: its expired questions, its spent duration, its idleness. */
export async function bringUpToDate(seat: Seat): Promise<void> {
  const { frame, core } = seat;
  if (!endingByTime(frame, core.now()) && (frame.doc.waiting === 0 || isSealed(frame.doc.state))) return;
  await seat.amend((journal, [held]) => catchUpWithTime(journal, held));
}

async function* seatsOf(core: Core, docs: RunDoc[]): AsyncGenerator<Seat> {
  for (const { id } of docs) {
    const seat = await Seat.of(core, id);
    await bringUpToDate(seat);
    yield seat;
  }
}

/** Newest first. */
export async function listRuns(core: Core, { open, subject, before, limit = 50 }: RunFilter): Promise<RunSummary[]> {
  const tests: [string, string | undefined][] = [
    ["subject = ?", subject],
    ["(started_ms, id) < (SELECT started_ms, id FROM runs WHERE id = ?)", before],
  ];
  const given = tests.filter((test): test is [string, string] => test[1] !== undefined);
  const where = [open ? "sealed = 0" : "1 = 1", ...given.map(([test]) => test)].join(" AND ");
  const docs = await readDocs(
    core.store,
    `${where} ORDER BY started_ms DESC, id DESC LIMIT ?`,
    ...given.map(([, value]) => value),
    limit,
  );
  return Array.fromAsync(seatsOf(core, docs), summarize);
}

/** Brings every open run up to date, and notices calls whose process has died. For a service, on a timer. */
export async function sweep(core: Core): Promise<void> {
  for await (const seat of seatsOf(core, await readDocs(core.store, "sealed = 0"))) {
    await recover(seat);
    // SQLite answers without a turn of the event loop, so requests would wait for the whole sweep.
    await new Promise(setImmediate);
  }
}
