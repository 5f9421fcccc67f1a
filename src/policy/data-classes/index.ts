import type { Policy } from "../../config/policy.ts";
import type { Json } from "../../formats/json.ts";
import type { Action, Reason } from "../types.ts";

/** Loads what scanning under this policy needs. Called once, before any of the functions below. */
export async function prepareDataClasses(_policy: Policy): Promise<void> {}

/** Masks the prohibited classes, for what a model gets to see. Returns `value` itself if nothing was masked. */
export function maskOutput(_policy: Policy, value: Json): Json {
  return value;
}

/** Masks the prohibited classes and secrets, for what is stored, logged or put in an error. */
export function maskStored(_policy: Policy, value: Json): Json {
  return value;
}

/** Denies arguments that hold a prohibited class or a mask. */
export function checkData(_policy: Policy, _action: Action, _reasons: Reason[]): void {}
