import type { Budgets } from "../formats/contract.ts";
import { CEILING, RANK } from "./effects.ts";
import { commonGlobs } from "./glob.ts";
import type { PartialContract, Terms } from "./sections/contract.ts";

function lower<Ceiling extends keyof typeof CEILING>(held: Ceiling, asked: Ceiling | undefined): Ceiling {
  return asked && RANK[CEILING[asked]] < RANK[CEILING[held]] ? asked : held;
}

/** An absent list restricts nothing. */
function common(held: string[] | undefined, asked: string[] | undefined): string[] | undefined {
  return held && asked ? commonGlobs(held, asked) : (held ?? asked);
}

const union = (held: string[] = [], asked: string[] = []) => [...new Set([...held, ...asked])];

function smaller(held: Budgets, asked: Budgets = {}): Budgets {
  const budgets = { ...held };
  for (const [name, limit] of Object.entries(asked) as [keyof Budgets, number | undefined][]) {
    if (limit !== undefined) budgets[name] = Math.min(limit, held[name] ?? limit);
  }
  return budgets;
}

/**
 * The terms that both `held` and `asked` grant. Whatever `asked` would widen stays as it is held, and so do the
 * subject, the person who delegated, and the checkpoint and recovery policies.
 */
export function narrow(held: Terms, asked: PartialContract): Terms {
  const { intent = {}, context = {}, authority = {}, execution = {} } = asked;
  const stoppingConditions = union(held.execution.stoppingConditions, execution.stoppingConditions);
  return {
    contractVersion: held.contractVersion,
    intent: { ...held.intent, riskClass: lower(held.intent.riskClass, intent.riskClass) },
    context: {
      ...held.context,
      sources: held.context.sources.filter(
        ({ sourceId }) => context.sources?.some((source) => source.sourceId === sourceId) ?? true,
      ),
      memoryScopes: common(held.context.memoryScopes, context.memoryScopes) ?? [],
      prohibitedDataClasses: union(held.context.prohibitedDataClasses, context.prohibitedDataClasses),
    },
    authority: {
      subject: held.authority.subject,
      allowedTools: common(held.authority.allowedTools, authority.allowedTools) ?? [],
      writePolicy: lower(held.authority.writePolicy, authority.writePolicy),
      requiredApprovals: union(held.authority.requiredApprovals, authority.requiredApprovals),
      credentialAudience: common(held.authority.credentialAudience, authority.credentialAudience),
      allowedEgress: common(held.authority.allowedEgress, authority.allowedEgress),
    },
    execution: {
      ...held.execution,
      budgets: smaller(held.execution.budgets, execution.budgets),
      stoppingConditions: stoppingConditions.length > 0 ? stoppingConditions : undefined,
    },
  };
}
