import type { Policy } from "../../config/policy.ts";
import { ask } from "../reasons.ts";
import type { Action, Reason, RunFacts } from "../types.ts";

/** Whether deciding this action reads the run's marks, which a short-lived process then has to load. */
export function needsMarks(action: Action): boolean {
  return action.acts.some((act) => act.targets.length > 0);
}

export function checkProvenance(policy: Policy, { labels, known }: RunFacts, action: Action, reasons: Reason[]): void {
  if (!labels.exposed) return;
  for (const value of action.acts.flatMap((act) => act.targets)) {
    if ([...policy.document.known, ...known].includes(value)) continue;
    if (labels.has(`user:${value}`) || labels.has(`approved:${action.tool}:${value}`)) continue;
    reasons.push(ask("UNVOUCHED_TARGET", "targets", `Nobody has vouched for ${value}`, { value }));
  }
}
