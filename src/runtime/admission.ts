// The transaction that admits one call: is it one that we know, what do the policies say, has a person agreed?

import { RANK } from "../config/effects.ts";
import { perPolicy } from "../config/policy.ts";
import { DAY_MS, durationMs } from "../formats/duration.ts";
import { describeAsJson, type Json, type JsonObject } from "../formats/json.ts";
import { randomHex } from "../ledger/hash.ts";
import { peopleNeeded } from "../policy/decide.ts";
import { needsMarks } from "../policy/provenance/check.ts";
import { ask, codesOf, deny, note } from "../policy/reasons.ts";
import type { Decision, History, Reason } from "../policy/types.ts";
import {
  bindingOf,
  closeQuestion,
  countWaiting,
  type Question,
  readQuestion,
  saveQuestion,
  scopeOf,
} from "./approvals/questions.ts";
import { type CallRow, callById, callLike, saveCall } from "./calls.ts";
import { Envelope, type Trail } from "./channels.ts";
import { type Decided, groundsOf } from "./decided.ts";
import { type Authorization, Handle } from "./executor.ts";
import { type Frame, type Lineage, rootOf } from "./frame.ts";
import type { Entry, Journal, Written } from "./journal.ts";
import { addLabels, withSources } from "./labels.ts";
import { repeatsOf } from "./loops.ts";
import { jsonPayload, masked } from "./payload.ts";
import { keepPolicy } from "./policies.ts";
import { basisOf, type CallInput, type Prepared, type Request } from "./prepare.ts";
import { decideAll } from "./proposal.ts";
import { readPayload, readReceipt } from "./records.ts";
import { readHeld, reserve, spend } from "./reservations.ts";
import { storedResult } from "./results.ts";
import { closeUnreported } from "./seal.ts";
import type { Seat } from "./seat.ts";
import { labelsOfOutput } from "./settle.ts";
import type { CallResult } from "./types.ts";
import { needsCheckpoint } from "./workspace/checkpoints.ts";

/** An admitted call. */
export interface Ticket {
  next: "run";
  call: CallRow;
  /** Whether the call has a row in the store. A plain read has none. */
  stored: boolean;
  /** Whether it is part of what the run has spent yet. */
  counted: boolean;
  authorization: Authorization;
  reasons: Reason[];
  receipt: string | undefined;
  trail: Trail;
  /** For a read with no intent, whose outcome then carries it. */
  decided: Decided | undefined;
}

export type Step =
  | Ticket
  | { next: "answer"; result: CallResult; call?: CallRow }
  /** The same call is running. */
  | { next: "join"; call: CallRow }
  /** Something has to happen outside the lock first; then the call comes again. */
  | { next: "prepare" | "checkpoint" }
  | { next: "edit"; callId: string; args: JsonObject };

const NO_QUESTION: Step = { next: "answer", result: { status: "denied", callId: "", reasons: [] } };
const QUESTIONS_DEFAULT = 100;
/** Refusals that hold in observe mode too: they guard Remit and the user's data, not the contract. */
const ALWAYS_ENFORCED = ["REMIT_PROTECTED", "RUN_SEALED", "SUBJECT_PAUSED", "MASKED_VALUE"];

const limitsCalls = perPolicy(
  ({ contract, document }) =>
    contract.execution.budgets.maxToolCalls !== undefined ||
    document.rules.some(({ when }) => when?.includes("toolCalls")),
);

export class Admission {
  readonly #journal: Journal;
  readonly #seat: Seat;
  readonly #lineage: Lineage;
  readonly #frame: Frame;
  readonly #request: Request;
  readonly #prepared: Prepared;
  readonly #trail: Trail = [];
  #callId: string;
  /** The stored call that this one is another attempt at. */
  #earlier: CallRow | undefined;
  readonly #history: History = {};
  #decided: Decided | undefined;

  constructor(
    journal: Journal,
    seat: Seat,
    lineage: Lineage,
    proposal: Envelope<"proposal", Request>,
    prepared: Prepared,
  ) {
    this.#journal = journal;
    this.#seat = seat;
    this.#lineage = lineage;
    this.#frame = lineage[0];
    this.#request = Envelope.receive(proposal, ["proposal"], this.#trail);
    this.#prepared = prepared;
    this.#callId = this.#request.callId ?? `call-${randomHex(6)}`;
  }

  async run(): Promise<Step> {
    const { basis, action, actions, faults } = this.#prepared;
    if (basis !== basisOf(this.#lineage)) return { next: "prepare" };
    if (this.#request.fault) return this.#deny([this.#request.fault]);
    const identified = this.#request.callId !== undefined || action.effect !== "read";
    const known = identified ? await this.#meetEarlier() : undefined;
    if (known) return known;

    const { marks } = this.#seat;
    const root = rootOf(this.#lineage);
    if (marks.isBehind(root) && actions.some(needsMarks)) await marks.catchUp(this.#journal.tx, root);
    const { decision, reasons } = await this.#decide();
    const observing =
      faults.length === 0 && this.#prepared.policies.every(({ document }) => document.mode === "observe");
    if (observing && decision !== "allow" && !reasons.some(({ code }) => ALWAYS_ENFORCED.includes(code))) {
      const would =
        decision === "deny"
          ? note("WOULD_DENY", "mode", "It would be denied")
          : note("WOULD_ASK", "mode", "It would ask");
      return this.#allow([would, ...reasons]);
    }
    if (decision === "deny") return this.#deny(await withSources(this.#journal, this.#lineage, reasons));
    if (decision === "step_up" && !identified) await this.#meetEarlier();
    if (this.#earlier?.status === "unknown" && (decision === "allow" || this.#earlier.approvalId)) {
      return this.#allow([note("RUN_AGAIN", "at most once", "The call was cut off before, and may run again")]);
    }
    return (await this.#followQuestion(reasons)) ?? (decision === "allow" ? this.#allow(reasons) : this.#ask(reasons));
  }

  /** Finds the stored call that this one is, and answers from it if that is all there is to do. */
  async #meetEarlier(): Promise<Step | undefined> {
    const { tx } = this.#journal;
    const { callId, runner, editOf } = this.#request;
    const { digest, actions } = this.#prepared;
    const { line } = this.#frame.doc;
    const call = callId === undefined ? await callLike(tx, line, digest) : await callById(tx, line, callId);
    if (!call) {
      const like = this.#request.modelsId ? await callLike(tx, line, digest) : undefined;
      if (like && like.status !== "pending" && RANK[like.effect] >= RANK.irreversible) this.#history.repeated = true;
      return undefined;
    }
    if (digest !== call.digest && digest !== call.askedDigest && editOf !== call.digest) {
      if (this.#frame.doc.erased) return { next: "answer", result: await storedResult(tx, call) };
      const message = `The callId ${callId} belongs to a call with other arguments`;
      return this.#deny([deny("CALL_ID_REUSED", "callId", message, { hint: "Give each call an id of its own" })]);
    }
    if (call.status === "running" && call.runner === "host" && callId === undefined) {
      await closeUnreported(this.#journal, this.#frame, call.id);
      return undefined;
    }
    if (call.status === "running" && call.runner === "process" && runner === "process") return { next: "join", call };
    if (call.status === "done" && callId === undefined && !call.undelivered) {
      this.#history.repeated = true;
      return undefined;
    }
    const harmless = call.effect === "read" || actions.every(({ spec }) => spec.idempotent);
    if (call.status === "pending" || (call.status === "unknown" && (harmless || call.mayRepeat))) {
      if (call.askedDigest === digest && call.intent) return this.#edited(call.id, call.intent);
      this.#earlier = call;
      this.#callId = call.id;
      this.#history.repeated = call.repeats;
      return undefined;
    }
    if (call.undelivered) saveCall(this.#journal, { ...call, undelivered: undefined });
    return { next: "answer", result: await storedResult(tx, call), call };
  }

  async #decide(): Promise<Decision> {
    const { tx, nowMs } = this.#journal;
    const { scopes, policies, digest } = this.#prepared;
    this.#history.repeats = repeatsOf(this.#frame.doc, digest, nowMs);
    // Another attempt holds its reservation already, and must not be counted against itself.
    const reserved = this.#earlier?.reservation?.held;
    if (scopes && !reserved) Object.assign(this.#history, await readHeld(tx, scopes, policies, nowMs));
    if (reserved) this.#history.reserved = true;
    const decision = decideAll(this.#seat, this.#lineage, this.#prepared, this.#history, nowMs);
    this.#decided = groundsOf(this.#lineage, this.#prepared, decision, this.#history, nowMs);
    this.#decided.provided = this.#request.provided;
    for (const config of policies.slice(this.#lineage.length)) keepPolicy(tx, config);
    return decision;
  }

  async #edited(callId: string, record: { runId: string; seq: number }): Promise<Step> {
    const input = await readPayload<CallInput>(this.#journal.tx, record, "input");
    if (input) return { next: "edit", callId, args: input.args };
    return this.#deny([deny("ERASED", "approvals", "The arguments that a person approved have been erased")]);
  }

  /** What follows from the question that an earlier attempt raised, if that still stands. */
  async #followQuestion(reasons: Reason[]): Promise<Step | undefined> {
    const { tx, nowMs } = this.#journal;
    const approvalId = this.#earlier?.approvalId;
    const question = approvalId === undefined ? undefined : await readQuestion(tx, approvalId);
    if (question?.rejected && nowMs < question.expiresMs && question.rejected.inputs === this.#frame.doc.inputs) {
      const said = (await readPayload<{ reason?: string }>(tx, question.rejected, "output"))?.reason;
      const message = `${question.rejected.by} rejected this call${said ? `: ${said}` : ""}`;
      return this.#deny([deny("REJECTED", "approvals", message, { hint: "Do not try it again, or another way" })]);
    }
    if (question?.status !== "open" && question?.status !== "approved") return undefined;
    const live = nowMs < question.expiresMs;
    if (live && question.edited && !this.#request.editOf) return this.#edited(question.callId, question.edited);
    const fits =
      question.binding === bindingOf(this.#prepared.digest, this.#prepared.action) &&
      question.people >= this.#people(reasons);
    if (live && fits && question.status === "approved") {
      return this.#allow(
        [note("APPROVED", "approvals", `Approved by ${question.answers.map(({ by }) => by).join(" and ")}`)],
        question,
      );
    }
    if (live && fits && (question.edited || (reasons.length > 0 && !this.#granted(reasons)))) {
      return this.#pending(question, reasons, await readReceipt(tx, question.asked));
    }
    closeQuestion(this.#journal, this.#frame, question, live ? "withdrawn" : "expired");
    return { next: "prepare" };
  }

  #people(reasons: Reason[]): number {
    return Math.max(...this.#prepared.policies.map((policy) => peopleNeeded(policy, reasons)));
  }

  #granted(reasons: Reason[]): string | undefined {
    const { grants, salt } = this.#frame.doc;
    const { action } = this.#prepared;
    const scope = grants && scopeOf(salt, action, reasons);
    return grants?.find((grant) => grant.scope === scope && (action.payment?.cents ?? 0) <= grant.centsMax)?.approvalId;
  }

  #record(entry: Pick<Entry, "type" | "decision" | "data" | "refs">, reasons: Reason[]): Written {
    const { input, refs, action, policies } = this.#prepared;
    const rules = reasons.length > 0 ? [...new Set(reasons.map(({ rule }) => rule))] : undefined;
    return this.#journal.append(this.#frame, {
      type: entry.type,
      decision: entry.decision,
      codes: entry.type === "ActionAllowed" ? ["INTENT", ...codesOf(reasons)] : codesOf(reasons),
      tool: masked(policies, action.tool) as string,
      callId: this.#callId,
      input,
      output: reasons.length > 0 ? jsonPayload(policies, describeAsJson({ reasons })) : undefined,
      data: { effect: action.effect, cents: action.payment?.cents, rules, decided: this.#decided, ...entry.data },
      refs: entry.refs ? { ...refs, ...entry.refs } : refs,
      trail: this.#trail,
    });
  }

  /** Reasons quote arguments, so they are masked as a log would be. */
  #shown(reasons: Reason[]): Reason[] {
    return reasons.length === 0
      ? reasons
      : (masked(this.#prepared.policies, describeAsJson(reasons)) as Json as unknown as Reason[]);
  }

  #deny(reasons: Reason[]): Step {
    if (this.#request.askOnly) return NO_QUESTION;
    Envelope.receive(new Envelope("decision", reasons), ["decision"], this.#trail);
    const { receipt } = this.#record({ type: "ActionDenied", decision: "deny" }, reasons);
    return {
      next: "answer",
      result: { status: "denied", callId: this.#callId, reasons: this.#shown(reasons), receipt },
    };
  }

  #pending({ id: approvalId, callId }: Question, reasons: Reason[], receipt: string | undefined): Step {
    const shown = this.#shown(
      reasons.length > 0 ? reasons : [ask("APPROVAL_REQUIRED", "approvals", "Another person has yet to approve")],
    );
    return { next: "answer", result: { status: "pending", approvalId, callId, reasons: shown, receipt } };
  }

  #row(status: CallRow["status"]): CallRow {
    const { action, digest, refs } = this.#prepared;
    const { line, id: runId } = this.#frame.doc;
    const { tool, effect } = action;
    const askedDigest = status === "running" ? (this.#request.editOf ?? this.#earlier?.askedDigest) : undefined;
    return {
      line,
      id: this.#callId,
      runId,
      tool,
      effect,
      digest,
      askedDigest,
      status,
      atMs: this.#journal.nowMs,
      refs,
    };
  }

  async #ask(held: Reason[]): Promise<Step> {
    const { doc } = this.#frame;
    const { policies, action, digest } = this.#prepared;
    const grantedBy = this.#granted(held);
    if (grantedBy)
      return this.#allow([note("GRANTED", "approvals", `Allowed for the rest of the run by ${grantedBy}`)]);
    const root = rootOf(this.#lineage);
    const limit = Math.min(...policies.map(({ document }) => document.approvals.maxQuestions ?? QUESTIONS_DEFAULT));
    if (root.doc.questions >= limit) {
      const message = `Run ${root.doc.id} has raised its ${limit} questions, and this call would need another`;
      return this.#deny([
        deny("TOO_MANY_QUESTIONS", "approvals.maxQuestions", message, { hint: "Stop, and tell the user" }),
      ]);
    }
    const people = this.#people(held);
    const hostAsks =
      this.#request.host?.canAsk && people === 1 && policies.every(({ document }) => !document.approvals.approvers);
    if (hostAsks && this.#lacksCheckpoint()) return { next: "checkpoint" };
    const reasons = Envelope.receive(
      new Envelope("question", await withSources(this.#journal, this.#lineage, held)),
      ["question"],
      this.#trail,
    );
    for (const frame of new Set([this.#frame, root])) frame.doc.questions++;
    this.#journal.save(root);
    if (hostAsks) return this.#allow(reasons, undefined, true);

    const id = `ap-${randomHex(5)}`;
    const askedMs = this.#journal.nowMs;
    const lifeMs = Math.min(
      ...policies.map(({ document: { approvals } }) => (approvals.expires ? durationMs(approvals.expires) : DAY_MS)),
    );
    const expiresMs = askedMs + Math.ceil(lifeMs);
    countWaiting(this.#frame, 1);
    const data = { approvalId: id, people, expiresAt: new Date(expiresMs).toISOString() };
    const { runId, seq, jti, receipt } = this.#record(
      { type: "ApprovalRequested", decision: "step_up", data },
      reasons,
    );
    const question: Question = {
      id,
      line: doc.line,
      callId: this.#callId,
      tool: action.tool,
      effect: action.effect,
      provided: this.#request.provided,
      status: "open",
      binding: bindingOf(digest, action),
      asked: { runId, seq, jti },
      askedMs,
      expiresMs,
      codes: codesOf(reasons),
      people,
      answers: [],
      scope: scopeOf(doc.salt, action, held),
      cents: action.payment?.cents ?? 0,
    };
    saveQuestion(this.#journal, question);
    const { reservation } = this.#earlier ?? {};
    saveCall(this.#journal, { ...this.#row("pending"), approvalId: id, repeats: this.#history.repeated, reservation });
    this.#journal.tx.wake();
    return this.#pending(question, reasons, receipt);
  }

  #lacksCheckpoint(): boolean {
    const { action } = this.#prepared;
    return action.effect !== "read" && !this.#request.checkpoint && needsCheckpoint(this.#frame, action);
  }

  async #allow(reasons: Reason[], question?: Question, hostAsked?: true): Promise<Step> {
    if (this.#request.askOnly) return NO_QUESTION;
    if (this.#lacksCheckpoint()) return { next: "checkpoint" };
    const journal = this.#journal;
    const { action, scopes, digest } = this.#prepared;
    const { runner, host, callId, checkpoint, owner, attempt } = this.#request;
    const call: CallRow = {
      ...this.#row("running"),
      runner,
      owner,
      attempt,
      alias: host?.id,
      hostAsked,
      checkpoint: checkpoint?.taken,
    };
    call.approvalId = question?.id ?? (this.#earlier?.status === "unknown" ? this.#earlier.approvalId : undefined);
    const earlier = this.#earlier?.reservation;
    if (earlier?.held) call.reservation = earlier;
    else if (scopes)
      call.reservation = await reserve(journal, this.#lineage, scopes, action.payment?.cents ?? 0, randomHex(8));
    if (question) {
      saveQuestion(journal, { ...question, status: "used" });
      call.refs = { ...call.refs, remit_question: question.asked.jti };
    }
    if (runner === "host") addLabels(journal, this.#lineage, labelsOfOutput(this.#prepared.actions, undefined));

    let receipt: string | undefined;
    // A read that Remit runs has no effect to announce: its one receipt is written before its result is released.
    if (action.effect !== "read" || runner !== "process") {
      const data = { approvalId: call.approvalId, checkpoint: call.checkpoint };
      const kind = hostAsked
        ? ({ type: "ApprovalRequested", decision: "step_up" } as const)
        : ({ type: "ActionAllowed" } as const);
      const written = this.#record({ ...kind, data, refs: question && call.refs }, reasons);
      call.intent = { runId: written.runId, seq: written.seq, hash: written.inputHash };
      call.refs = { ...call.refs, remit_intent: written.jti };
      receipt = written.receipt;
    }
    const stored = call.intent !== undefined || callId !== undefined || this.#earlier !== undefined;
    if (stored) saveCall(journal, call);
    // Where nothing limits the count, a plain read is counted with its outcome, so that admitting it writes nothing.
    const counted = stored || this.#prepared.policies.some(limitsCalls);
    if (counted) spend(journal, this.#lineage, { toolCalls: 1 });
    const authorization = new Envelope(
      question ? "grant" : "permit",
      new Handle(call.runId, digest, action, journal.nowMs),
    );
    return {
      next: "run",
      call,
      stored,
      counted,
      authorization,
      reasons: this.#shown(reasons),
      receipt,
      trail: call.intent ? [] : this.#trail,
      decided: call.intent ? undefined : this.#decided,
    };
  }
}
