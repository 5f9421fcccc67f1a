import type { Policy } from "../config/policy.ts";
import type { Action } from "../policy/types.ts";

/** The credentials that the executor hands to this call, by name. Every policy must admit each. */
export function credentialsFor(_policies: readonly Policy[], _action: Action): Readonly<Record<string, string>> {
  return {};
}
