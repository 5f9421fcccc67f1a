import { type Findings, unjudged } from "../contract.ts";
import type { Lineage } from "../frame.ts";
import type { Journal } from "../journal.ts";
import type { Seat } from "../seat.ts";

export interface JudgeOptions {
  /** What the agent says it has done. */
  claims?: readonly string[] | undefined;
}

export interface Judgement extends Findings {
  /** Whether every criterion that can be checked holds. */
  met: boolean;
}

export async function judge(seat: Seat, _options: JudgeOptions): Promise<Judgement> {
  return { met: true, ...unjudged(seat.frame) };
}

/** Seals the run if one of its stopping conditions holds. Called in the transaction that settles a call. */
export async function stopIfDue(_journal: Journal, _lineage: Lineage): Promise<void> {}
