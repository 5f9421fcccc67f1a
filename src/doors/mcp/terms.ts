// What the gateway reads from a run's policies. It decides nothing by them: that is `run.call`'s.
import type { Effect } from "../../config/effects.ts";
import { Policy } from "../../config/policy.ts";
import type { Json } from "../../formats/json.ts";
import { maskOutput } from "../../policy/data-classes/index.ts";
import type { Run } from "../../runtime/run.ts";

/** The run's policy and its ancestors', and the config file as the last call saw it. */
export function policiesOf({ seat: { lineage, core } }: Run): Policy[] {
  const policies = lineage.map((frame) => frame.policy);
  const current = typeof core.config === "string" ? core.policies.lastSeen(core.config) : core.config;
  if (current instanceof Policy && !policies.includes(current)) policies.push(current);
  return policies;
}

/** For what a server says outside a call's result: lists, logs, progress. */
export function maskedFor<Value extends Json>(run: Run, value: Value): Value {
  return policiesOf(run).reduce<Json>((shown, policy) => maskOutput(policy, shown), value) as Value;
}

/** Observing shows the agent everything, as it lets everything run. */
export async function offered(run: Run, names: string[]): Promise<Set<string>> {
  const allowed = await run.allowed(names);
  return new Set(policiesOf(run).every(({ document }) => document.mode === "observe") ? names : allowed);
}

export function effectOf({ seat }: Run, tool: string): Effect {
  return seat.frame.policy.tool(tool).spec?.effect ?? "irreversible";
}
