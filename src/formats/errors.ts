/** Why an operation failed. A denied call is not a failure: it is a result, with reasons. */
export type ErrorCode =
  /** The config is missing, unreadable or wrong. */
  | "CONFIG_INVALID"
  /** An argument, option or input file is malformed. */
  | "INVALID_INPUT"
  /** An input is past a stated limit of size, depth or rate. */
  | "LIMIT_EXCEEDED"
  | "NOT_FOUND"
  /** The thing exists, but its state does not admit this: a question already answered, a sealed run. */
  | "CONFLICT"
  /** The caller may not do this. */
  | "FORBIDDEN"
  | "STORE_UNAVAILABLE"
  | "KEY_UNAVAILABLE"
  /** A program or service that Remit relies on is missing or failed. */
  | "UNAVAILABLE"
  /** A message or handle reached a part that must not accept it. */
  | "CHANNEL_VIOLATION";

export class RemitError extends Error {
  override readonly name: string = "RemitError";
  readonly code: ErrorCode;
  /** What to do next. */
  readonly hint: string | undefined;

  constructor(code: ErrorCode, message: string, options: { hint?: string; cause?: unknown } = {}) {
    super(message, "cause" in options ? { cause: options.cause } : undefined);
    this.code = code;
    this.hint = options.hint;
  }
}

export function messageOf(error: unknown): string {
  try {
    return String(error instanceof Error ? error.message : error);
  } catch {
    return "an error that cannot be shown";
  }
}

/** The `code` of a system or library error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === "string" ? code : undefined;
}
