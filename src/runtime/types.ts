// What the library takes and gives.
import type { PartialContract } from "../config/sections/contract.ts";
import type { ProtocolRefs } from "../formats/claims.ts";
import type { JsonObject } from "../formats/json.ts";
import type { Reason } from "../policy/types.ts";

// biome-ignore lint/suspicious/noExplicitAny: arguments of no declared type are read freely, as parsed JSON is
export type AnyArgs = Record<string, any>;

export interface Call<Args extends object = AnyArgs> {
  tool: string;
  args?: Args | undefined;
  /** The idempotency key. The same id again gives the stored result; with other arguments it is denied. */
  callId?: string | undefined;
  /** The folder that relative paths start from. Default: the workspace. */
  cwd?: string | undefined;
  /** References to other protocols' records, copied into the call's receipts. */
  protocolRefs?: ProtocolRefs | undefined;
  /** @internal A model made up the `callId`, so a new one does not show that a repeat is meant. */
  modelsId?: boolean | undefined;
}

export interface ToolContext {
  runId: string;
  callId: string;
  /** The same for every attempt at this call. Hand it to a provider that takes one. */
  idempotencyKey: string;
  /** Aborts when the run is stopped, its time is over, or the caller gives up. */
  readonly signal: AbortSignal;
  /** The credentials that this call may use, by name. */
  credentials: Readonly<Record<string, string>>;
}

export type Tool<Args, Value> = (args: Args, context: ToolContext) => Value | Promise<Value>;

/** What became of a call that was cut off: it took effect, it did not, or (undefined) there is no telling. */
export type Reconciled<Value> = { status: "done"; value?: Value } | { status: "not-executed" } | undefined;

export interface CallOptions<Args = AnyArgs, Value = unknown> {
  signal?: AbortSignal | undefined;
  /** How long to wait for a person before answering `pending`. Default: not at all. */
  waitMs?: number | undefined;
  /** Called when the call starts to wait for a person. */
  onPending?: ((pending: Extract<CallResult, { status: "pending" }>) => void) | undefined;
  /** Asks the tool's provider about an earlier attempt whose outcome is unknown. */
  reconcile?: Tool<Args, Reconciled<Value>> | undefined;
  /** A JSON Schema that the arguments must fit. */
  inputSchema?: object | undefined;
  /** @internal Why the door cannot make this call. It is denied for that reason, with a receipt. */
  fault?: Reason | undefined;
}

interface Answer {
  callId: string;
  reasons: Reason[];
  /** The receipt of this answer, a signed JWT. Absent only if the store failed, which the reasons then say. */
  receipt?: string | undefined;
  /** The arguments that ran, when a person changed them. */
  editedArgs?: JsonObject | undefined;
}

/** Each status has its own members. The others are absent, and typed so that they can be read without narrowing. */
type Only<Members> = Members & Omit<{ value?: undefined; approvalId?: undefined; error?: undefined }, keyof Members>;

export type CallResult<Value = unknown> = Answer &
  (
    | Only<{ status: "done"; value: Value }>
    | Only<{ status: "denied" }>
    | Only<{ status: "pending"; approvalId: string }>
    | Only<{ status: "failed"; error: string; value?: unknown }>
    | Only<{ status: "unknown"; error?: string | undefined }>
  );

/** How a tool ended. `failed` means that it had no effect, or said itself that it failed. */
export type Outcome =
  | { status: "done"; value?: unknown }
  | { status: "failed"; error: string; value?: unknown }
  | { status: "unknown"; error: string };

/** A call that its caller runs itself, and then reports with `run.report`. */
export interface Admitted extends Answer {
  /** `ask`: the host puts the question to its user, and runs the call only if they agree. */
  status: "admitted" | "ask";
  args: JsonObject;
  idempotencyKey: string;
}

export interface AdmitOptions {
  inputSchema?: object | undefined;
  /**
   * For a coding agent's host, which may never report back: labels are set now, and an unreported call does not block
   * a retry. `id` is the host's name for this attempt; `canAsk` says that the host can put a question to its user.
   */
  host?: { id?: string | undefined; canAsk?: boolean | undefined } | undefined;
}

/** Someone who decides, and how they were authenticated. Both go on the receipt. */
export interface Person {
  by: string;
  /** Default: `library`, meaning that the application vouches for the name. */
  via?: string | undefined;
}

export interface StartRunOptions {
  /** A known id resumes that run. */
  runId?: string | undefined;
  /** The user's own words. Default: the contract's objective. */
  objective?: string | undefined;
  /** Whom the run acts for. Totals can be kept per principal. */
  principal?: string | undefined;
  /** Targets that are vouched for in this run, beside the config's. */
  known?: readonly string[] | undefined;
  /** Facts that rules read as `run.facts`. */
  facts?: object | undefined;
  /** Narrows the config's contract. Whatever it would widen stays as it is. */
  contract?: PartialContract | undefined;
  /** @internal The way in: `library`, `mcp`, `hook`, `http`, `agent`, or a host's or framework's name. */
  door?: string | undefined;
  /** @internal Without a `runId`, resumes the open run that has this key. */
  resumeKey?: string | undefined;
  /** @internal The door cannot see what else the agent has read. */
  exposed?: boolean | undefined;
  /** @internal The objective is an agent's text, and vouches for nothing. */
  untrustedObjective?: boolean | undefined;
  /** @internal The run stays `provisioning` until `run.ready()`. */
  provisioning?: boolean | undefined;
  /** @internal Skips loading the run's marks, which only `run.check` needs ahead of a call. */
  brief?: boolean | undefined;
}

/** Thrown by a tool that knows it had no effect. Any other throw leaves an irreversible call `unknown`. */
export class NotExecuted extends Error {
  override readonly name = "NotExecuted";
}

/** Thrown by a tool to say that it answered with an error. `value` is that answer, and reaches the caller. */
export class ToolError extends Error {
  override readonly name = "ToolError";
  readonly value: unknown;

  constructor(message: string, value?: unknown) {
    super(message);
    this.value = value;
  }
}
