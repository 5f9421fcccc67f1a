// A call that this process runs: admit it, wait for a person or for its twin if need be, execute it, settle it.
import { setTimeout as sleep } from "node:timers/promises";
import { durationMs } from "../formats/duration.ts";
import { codeOf } from "../formats/errors.ts";
import { randomHex } from "../ledger/hash.ts";
import { deadlineMs } from "../policy/budgets.ts";
import { codesOf, deny, note } from "../policy/reasons.ts";
import type { Ticket } from "./admission/attempt.ts";
import { admit, failedClosed, requestOf } from "./admit.ts";
import { answerTo } from "./approvals/questions.ts";
import { type CallRow, callById, saveCall } from "./calls.ts";
import { Envelope } from "./channels.ts";
import { credentialsFor } from "./credentials.ts";
import { execute } from "./executor.ts";
import type { Flight } from "./flights.ts";
import { rootOf } from "./frame.ts";
import type { Prepared, Request } from "./prepare.ts";
import { brokerChannel, PROVIDED_TOOLS } from "./provided.ts";
import { isCutOff, type Resolution, recover, resolveCall } from "./recovery.ts";
import { spend } from "./reservations.ts";
import { editedReason, storedResult, unknownReason } from "./results.ts";
import type { Seat } from "./seat.ts";
import { label, type Settlement, settle } from "./settle.ts";
import { Context, OwnContext } from "./tool-context.ts";
import type { Call, CallOptions, CallResult, Outcome, Tool } from "./types.ts";
import { afterEffect } from "./workspace/checkpoints.ts";

const RETRY_MS = 1000;

/** Keeps trying to record an outcome that the store would not take. Until then the call counts as running. */
async function settleLater(seat: Seat, settlement: Settlement, attempt: string): Promise<void> {
  const { flights } = seat.core;
  while (!flights.closed) {
    await sleep(RETRY_MS, undefined, { ref: false });
    const tried = seat.change((journal, lineage) => settle(journal, lineage, { ...settlement, undelivered: true }));
    if (
      await tried.then(
        () => true,
        () => false,
      )
    )
      break;
  }
  flights.end(attempt);
}

async function runAdmitted(
  seat: Seat,
  request: Request,
  prepared: Prepared,
  ticket: Ticket,
  flight: Flight,
  tool: Tool<never, unknown>,
): Promise<CallResult> {
  const { core } = seat;
  const { call, stored, counted, authorization, trail, decided } = ticket;
  const { policies, action, digest, input } = prepared;
  const own = request.provided ? new OwnContext(seat, call, flight, prepared, request.cwd) : undefined;
  const context = own ?? new Context(seat, call, flight);
  const toBroker = request.provided ? brokerChannel(call.tool) : undefined;
  const settlementOf = async (outcome: Outcome, codes: string[], undelivered?: boolean): Promise<Settlement> => {
    const labels = own?.labels;
    const actions = labels
      ? prepared.actions.map((one) => ({ ...one, spec: { ...one.spec, ...labels } }))
      : prepared.actions;
    const message = new Envelope(toBroker ? "data" : "output", outcome);
    const changes = call.checkpoint === undefined ? undefined : await afterEffect(seat, call);
    return {
      ...label(policies, actions, message, trail),
      call,
      stored,
      input,
      decided,
      trail,
      codes,
      undelivered,
      changes,
    };
  };
  const attempt = call.attempt ?? "";
  let ending = false;
  const onLate = async (outcome: Outcome) => {
    ending = true;
    if (outcome.status === "unknown") core.flights.overdue.delete(attempt);
    if (!call.intent || outcome.status === "unknown") return;
    await flight.landed;
    const settlement = await settlementOf(outcome, ["LATE"], true);
    await seat.change((journal, lineage) => settle(journal, lineage, settlement)).catch(() => {});
    core.flights.overdue.delete(attempt);
  };
  const governed: Tool<never, unknown> = (args) => {
    context.credentials = credentialsFor(policies, action);
    return tool(toBroker ? Envelope.receive(new Envelope(toBroker, args), ["query", "memory"], trail) : args, context);
  };

  const nowMs = core.now();
  const timeouts = prepared.actions.map(({ spec }) =>
    spec.timeout ? nowMs + durationMs(spec.timeout) : Number.POSITIVE_INFINITY,
  );
  flight.deadlineMs = Math.min(
    ...timeouts,
    ...seat.lineage.map(({ policy, doc }) => deadlineMs(policy, doc.startedMs)),
  );
  const ended = await execute(governed, { authorization, digest, flight, context, nowMs, trail, onLate });
  if (flight.abortedFor && ended.status === "unknown" && !ending) core.flights.overdue.add(attempt);
  const settlement = await settlementOf(ended, call.intent ? [] : codesOf(ticket.reasons));
  let receipt: string | undefined;
  try {
    receipt = await seat.change((journal, lineage) => {
      if (!counted) spend(journal, lineage, { toolCalls: 1 });
      return settle(journal, lineage, settlement);
    });
  } catch (error) {
    // No receipt, so no result.
    const refused = failedClosed(seat, call.id, error);
    if (stored) flight.kept = settleLater(seat, settlement, attempt);
    const hint = "Make the same call again later to get its result; it will not run twice";
    const reason = note("OUTCOME_UNRECORDED", "fail closed", `${call.tool} ran, but its outcome is not recorded yet`, {
      hint,
    });
    return call.intent ? { status: "unknown", callId: call.id, reasons: [reason, ...refused.reasons] } : refused;
  }
  if (receipt === undefined) return storedResult(core.store, (await callById(core.store, call.line, call.id)) ?? call);
  if (seat.marks.isBehind(rootOf(seat.lineage))) await seat.loadMarks().catch(() => {});

  const result: CallResult = { ...settlement.outcome, callId: call.id, reasons: ticket.reasons, receipt } as CallResult;
  if (result.status === "unknown") result.reasons = [...result.reasons, unknownReason(call)];
  if (!request.editOf) return result;
  return { ...result, editedArgs: request.args, reasons: [...result.reasons, editedReason(request.args)] };
}

/** Waits for the same call to end elsewhere. Returns its row, or nothing if the caller gave up first. */
async function join(seat: Seat, call: CallRow, signal: AbortSignal | undefined): Promise<CallRow | undefined> {
  const { core } = seat;
  const look = async () => {
    const row = (await callById(core.store, call.line, call.id)) ?? call;
    if (row.status !== "running" || row.attempt !== call.attempt) return row;
    if (await isCutOff(core, row)) await recover(seat);
    return undefined;
  };
  const here = core.flights.get(call.attempt ?? "");
  if (here && !signal) await here.landed;
  return core.until(look, { everyMs: 20, signal });
}

/** Asks the tool's provider what became of a call that was cut off. Returns whether that settled it. */
async function reconcile(
  seat: Seat,
  call: CallRow,
  request: Request,
  flight: Flight,
  options: CallOptions<never>,
): Promise<boolean> {
  const stillAtWork = seat.core.flights.overdue.has(call.attempt ?? "");
  let found: Awaited<ReturnType<NonNullable<typeof options.reconcile>>>;
  try {
    found = await options.reconcile?.(request.args as never, new Context(seat, call, flight));
  } catch {
    return false;
  }
  if (found?.status !== "done" && found?.status !== "not-executed") return false;
  if (found.status === "not-executed" && stillAtWork) return false;
  const resolution: Resolution =
    found.status === "done" ? { outcome: "done", value: found.value } : { outcome: "retry" };
  await resolveCall(seat, call.id, { ...resolution, attempt: call.attempt }).catch((error) => {
    // Someone else has settled it, or made another attempt. The store has the answer either way.
    if (codeOf(error) !== "CONFLICT") throw error;
  });
  return true;
}

export async function runCall(
  seat: Seat,
  call: Call<object>,
  own: Tool<never, unknown> | undefined,
  options: CallOptions<never>,
): Promise<CallResult> {
  const { core } = seat;
  const { signal, waitMs = 0 } = options;
  const request = requestOf(call, "process");
  const provided = own ? undefined : PROVIDED_TOOLS.get(request.tool);
  const tool = own ?? (provided?.run as Tool<never, unknown>);
  request.provided = provided && true;
  request.inputSchema = options.inputSchema ?? provided?.inputSchema;
  request.fault ??= options.fault;
  if (typeof tool !== "function") {
    request.fault ??= deny(
      "UNKNOWN_TOOL",
      "call",
      `Remit has no tool ${request.tool} of its own, and was given no function to run`,
    );
  }
  const attempt = randomHex(8);
  request.attempt = attempt;
  const flight = core.flights.start(attempt, seat.frame.doc.id);
  const cancel = () => flight.abort("the caller gave up");
  if (signal?.aborted) cancel();
  signal?.addEventListener("abort", cancel);
  let waited = false;
  let reconciled = false;
  try {
    for (;;) {
      const { step, prepared } = await admit(seat, request);
      if (step.next === "run") return await runAdmitted(seat, request, prepared, step, flight, tool);
      request.checkpoint = undefined;
      if (step.next === "join") {
        const ended = await join(seat, step.call, signal);
        if (!ended) return await storedResult(core.store, step.call);
        request.callId = ended.id;
        continue;
      }
      const { result } = step;
      if (step.call?.status === "unknown" && options.reconcile && !reconciled) {
        reconciled = true;
        request.callId = step.call.id;
        if (await reconcile(seat, step.call, request, flight, options)) continue;
      }
      if (result.status !== "pending" || waited) return result;
      options.onPending?.(result);
      if (waitMs <= 0) return result;
      waited = true;
      const question = await answerTo(core, result.approvalId, { timeoutMs: waitMs, signal });
      if (!question) return result;
      if (question.status === "open" || question.status === "expired") {
        const reason = deny("EXPIRED", "approvals.expires", "Nobody answered in time", {
          hint: "Make the call again to ask anew",
        });
        return { status: "denied", callId: result.callId, reasons: [reason], receipt: result.receipt };
      }
      // Several callers may have waited on this one question, and it is good for one call.
      request.callId = result.callId;
    }
  } catch (error) {
    return failedClosed(seat, request.callId, error);
  } finally {
    signal?.removeEventListener("abort", cancel);
    if (!flight.kept) core.flights.end(attempt);
  }
}

/** Notes that a result never reached the agent, so that the same call again gets it and does not ask or run twice. */
export function markUndelivered(seat: Seat, callId: string): Promise<void> {
  return seat.change(async (journal, [{ doc }]) => {
    const call = await callById(journal.tx, doc.line, callId);
    if (call?.status !== "done" || call.effect === "read") return;
    saveCall(journal, { ...call, undelivered: true });
    journal.tx.sync();
  });
}
