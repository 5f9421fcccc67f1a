// Decisions counted by the minute, so that a chart of a month costs the same however many calls it had.
import type { Node } from "./context.ts";
import { addFollower, lockOf, PLACES, type Place } from "./followers.ts";

const NAME = "tallies";
const STEP = 2000;
export const MINUTE_MS = 60_000;

// A read that Remit runs itself has no intent: its one record is its outcome.
const DECISIONS = `SELECT log.at_ms / ${MINUTE_MS} AS minute, log.decision, tool,
    CASE WHEN log.decision = 'allow' THEN NULL ELSE data END AS data
  FROM log JOIN records ON records.run_id = log.run_id AND records.seq = log.seq
  WHERE position >= ? AND position < ? AND (log.type || '' IN ('ActionAllowed', 'ActionDenied', 'ApprovalRequested')
    OR (log.type || '' = 'ActionSettled' AND input_seq IS NULL))`;

const ADD = `INSERT INTO tallies (minute, decision, rule, tool, calls) VALUES (?, ?, ?, ?, ?)
  ON CONFLICT (minute, decision, rule, tool) DO UPDATE SET calls = tallies.calls + excluded.calls`;

/** Counts the records up to `size`. The counts and the place move in one transaction, so each counts once. */
export async function tally({ core: { store }, closing }: Node, size: number): Promise<void> {
  const query = `${PLACES} WHERE name = ?`;
  for (let start = (await store.get<Place>(query, NAME))?.position ?? 0; start < size && !closing.aborted; ) {
    start = await store.transact(lockOf(NAME), async (tx) => {
      const from = (await tx.get<Place>(query, NAME))?.position ?? 0;
      const to = Math.max(from, Math.min(size, from + STEP));
      const counts = new Map<string, number>();
      type Row = { minute: number; decision: string; tool: string; data: string | null };
      for (const { minute, decision, tool, data } of await tx.all<Row>(DECISIONS, from, to)) {
        for (const rule of ["", ...((data && JSON.parse(data).rules) || [])]) {
          const key = JSON.stringify([minute, decision, rule, rule && tool.slice(0, 100).toWellFormed()]);
          counts.set(key, (counts.get(key) ?? 0) + 1);
        }
      }
      for (const [key, calls] of counts) tx.write(ADD, ...JSON.parse(key), calls);
      addFollower(tx, NAME, to);
      tx.write("UPDATE followers SET position = ? WHERE name = ?", to, NAME);
      return to;
    });
  }
}
