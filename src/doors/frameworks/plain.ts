// For code with no framework: a function under a run, and a worker that carries out what people have approved.
import type { Approval } from "../../runtime/approvals/queue.ts";
import type { Remit } from "../../runtime/remit.ts";
import type { Run } from "../../runtime/run.ts";
import type { AnyArgs, CallOptions, CallResult, Tool } from "../../runtime/types.ts";

/** `fn` as the tool `name` of a run. Its arguments and its value keep their types. */
export function governed<Args extends object, Value>(
  run: Run,
  name: string,
  fn: Tool<Args, Value>,
): (args: Args, options?: CallOptions<Args, Value> & { callId?: string | undefined }) => Promise<CallResult<Value>> {
  return (args, { callId, ...options } = {}) => run.call({ tool: name, args, callId }, fn, options);
}

export interface CarriedOut {
  approval: Approval;
  result: CallResult;
}

/**
 * Runs the approved calls of `tools` that no agent has come back for, each at most once across all workers and agents.
 * An agent that does come back gets the stored result. With `until`, it goes on waiting for more until that aborts.
 */
export async function* carryOut(
  remit: Remit,
  tools: Readonly<Record<string, Tool<never, unknown>>>,
  { runId, until }: { runId?: string | undefined; until?: AbortSignal | undefined } = {},
): AsyncGenerator<CarriedOut> {
  // A call that is refused for now, as under a pause, stays approved. It is tried again, ever less often.
  const refused = new Map<string, { waitMs: number; dueMs: number }>();
  const { now } = remit.core;
  const look = async () => {
    const approved = await remit.approvals.list({ status: "approved", runId, limit: 100_000 });
    const due = approved.filter(
      ({ id, tool, args, status }) =>
        status === "approved" && args && Object.hasOwn(tools, tool) && (refused.get(id)?.dueMs ?? 0) <= now(),
    );
    return due.length > 0 ? due.reverse() : undefined;
  };
  do {
    for (const approval of (await (until ? remit.core.until(look, { signal: until }) : look())) ?? []) {
      if (until?.aborted) return;
      const { tool, callId, askedArgs, args } = approval;
      const run = await remit.run(approval.runId);
      const result = await run.call({ tool, args: askedArgs ?? args, callId }, tools[tool] as Tool<AnyArgs, unknown>);
      const waitMs = 2 * (refused.get(approval.id)?.waitMs ?? 500);
      if (result.status === "denied") refused.set(approval.id, { waitMs, dueMs: now() + waitMs });
      else refused.delete(approval.id);
      if (result.status === "done" && !result.reasons.some(({ code }) => code === "STORED_RESULT"))
        await run.undelivered(callId);
      yield { approval, result };
    }
  } while (until && !until.aborted && !remit.core.flights.closed);
}
