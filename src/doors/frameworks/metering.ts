// A model call inside a reservation, as every framework and the built-in agent make it.
import { codeOf, RemitError } from "../../formats/errors.ts";
import { explain } from "../../policy/reasons.ts";
import type { Reason } from "../../policy/types.ts";
import type { ModelRequest } from "../../runtime/model/amounts.ts";
import type { ModelReservation } from "../../runtime/model/budget.ts";
import type { Run } from "../../runtime/run.ts";

/** The run may make no further model call: a budget is spent, the model has no price, or the run has ended. */
export class ModelCallDenied extends RemitError {
  override readonly name = "ModelCallDenied";
  readonly reasons: Reason[];

  constructor(reasons: Reason[]) {
    super("FORBIDDEN", `Remit denied the model call: ${explain(reasons)}`);
    this.reasons = reasons;
  }
}

export async function reserve(run: Run, request: ModelRequest): Promise<ModelReservation> {
  const reservation = await run.reserveModel(request);
  if (reservation.status === "denied") throw new ModelCallDenied(reservation.reasons);
  return reservation;
}

export const eitherSignal = (one: AbortSignal, other: AbortSignal | undefined): AbortSignal =>
  other ? AbortSignal.any([one, other]) : one;

const NEVER_SENT = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"];

function wasFree(error: unknown, depth = 0): boolean {
  if (!(error instanceof Error) || depth > 5) return false;
  const { statusCode, status = statusCode } = error as { statusCode?: number; status?: number };
  return Number(status) >= 400 || NEVER_SENT.includes(codeOf(error) ?? "") || wasFree(error.cause, depth + 1);
}

/** A request that was refused, or never left, costs nothing. One that broke off may have cost all that was reserved. */
export async function afterFailure(reservation: ModelReservation, error: unknown, began = false): Promise<never> {
  await (!began && wasFree(error) ? reservation.release() : reservation.settle());
  throw error;
}

/** Providers that report no usage give zeros, or nothing. Either way the reservation then stands. */
export const reported = (count: number | null | undefined): number | undefined => count || undefined;
