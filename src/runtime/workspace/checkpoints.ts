import type { Json } from "../../formats/json.ts";
import type { Action } from "../../policy/types.ts";
import type { CallRow } from "../calls.ts";
import type { Frame } from "../frame.ts";
import type { Seat } from "../seat.ts";

/** Whether an allowed action must wait for `beforeEffect`. It is asked inside the transaction, so it does no I/O. */
export function needsCheckpoint(_frame: Frame, _action: Action): boolean {
  return false;
}

/** Takes the checkpoint. What it returns is kept with the call and in its event. A throw denies the call. */
export async function beforeEffect(_seat: Seat, _action: Action): Promise<Json> {
  return null;
}

/** Notes what a call that had a checkpoint changed. What it returns goes into the outcome's event. Must not throw. */
export async function afterEffect(_seat: Seat, _call: CallRow): Promise<Json> {
  return null;
}

/** Undoes a run's changes after a crash, for `recoveryPolicy: rollback`. */
export async function rollBack(_seat: Seat): Promise<void> {}
