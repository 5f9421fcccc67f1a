/** The first eight are TrustProof's own. docs/evidence.md explains each. */
export type ProblemCode =
  | "INVALID_SIGNATURE"
  | "INVALID_SCHEMA"
  | "MISSING_JTI"
  | "INPUT_HASH_MISMATCH"
  | "OUTPUT_HASH_MISMATCH"
  | "CHAIN_ENTRY_HASH_MISMATCH"
  | "CHAIN_LINK_MISMATCH"
  | "CHAIN_GENESIS_PREV_HASH_INVALID"
  | "REPEATED_JTI"
  | "KEY_REVOKED"
  | "UPSTREAM_NOT_FOUND"
  | "RECEIPTS_MISSING"
  | "NOT_IN_LOG"
  | "LOG_INCONSISTENT"
  | "CONTRACT_MISMATCH"
  | "POLICY_MISMATCH"
  | "FILE_MISSING"
  | "FILE_ALTERED";

export interface Problem {
  code: ProblemCode;
  message: string;
  file?: string | undefined;
  /** Which receipt, counted from 1. */
  receipt?: number | undefined;
  jti?: string | undefined;
  hint?: string | undefined;
}

/** Ends a verification. It never leaves the verifier, which answers with the problems. */
export class Refuted extends Error {
  readonly problems: Problem[];

  constructor(...problems: Problem[]) {
    super(problems[0]?.message);
    this.problems = problems;
  }
}

export function refute(code: ProblemCode, message: string, more: Omit<Problem, "code" | "message"> = {}): never {
  throw new Refuted({ code, message, ...more });
}

export function refuteFile(file: string, what: string): never {
  return refute("FILE_ALTERED", `${file} ${what}`, { file });
}
