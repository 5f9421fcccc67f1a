// What holds of each receipt by itself: its signature, its claims, and the hash of its entry.
import * as z from "zod";
import { type Claims, claimsSchema } from "../../formats/claims.ts";
import { canonicalJson, type JsonObject } from "../../formats/json.ts";
import { quote } from "../../formats/text.ts";
import { digestOf } from "../bytes.ts";
import { entryMaterial } from "../chain.ts";
import { type Jws, readJws, readPart } from "../signed.ts";
import { type Problem, type ProblemCode, refute } from "./problem.ts";
import { type Check, checkSignatures } from "./signatures.ts";
import { isEdDsa, type Trust, type TrustedKey } from "./trust.ts";

/** A receipt that has passed those checks. */
export interface Receipt {
  /** Counted from 1. */
  number: number;
  token: string;
  claims: Claims;
  signer: TrustedKey;
}

/** Signatures are checked elsewhere, by threads or by the browser, while the next lines are read. */
const BATCHES_AHEAD = 16;
/** Compiling the schema pays for itself only in a long chain. */
const COMPILED_FROM = 1000;
let schema = claimsSchema;
const JWT_CLAIMS = ["iat", "exp", "nbf", "iss", "aud", "sub"];

export function problemOf({ number, claims }: Receipt, code: ProblemCode, what: string, hint?: string): Problem {
  return { code, message: `receipt ${number} ${what}`, receipt: number, jti: claims.jti, hint };
}

function whyUnsigned({ header }: Jws, iss: unknown, trust: Trust): [what: string, hint?: string] {
  if (!isEdDsa({ header })) return ["is not signed with plain EdDSA"];
  const name = header.kid ?? iss;
  if (typeof name !== "string" || trust.named(name).length > 0) {
    return ["has a signature that does not fit: it was altered, or the key is wrong"];
  }
  const hint = "give that issuer's key too; after a rotation, give what `remit keys export --format jwks` prints";
  return [`is not signed by a key that you gave: it names the key ${quote(name, 80)}`, hint];
}

function isSorted(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return true;
  if (Array.isArray(value)) return value.every(isSorted);
  let previous = "";
  for (const key in value) {
    if (key < previous || !isSorted((value as JsonObject)[key])) return false;
    previous = key;
  }
  return true;
}

/** Claims that arrive with their keys in order, as Remit's do, need no sorting, which is most of the cost. */
const canonical = (claim: unknown) => (isSorted(claim) ? JSON.stringify(claim) : canonicalJson(claim));

function check(
  number: number,
  token: string,
  jws: Jws | undefined,
  signer: TrustedKey | undefined,
  trust: Trust,
): Receipt {
  const payload = jws && readPart(jws.body);
  const jti = typeof payload?.jti === "string" ? payload.jti : undefined;
  const fail = (code: ProblemCode, what: string, hint?: string) =>
    refute(code, `receipt ${number} ${what}`, { receipt: number, jti, hint });
  if (!payload)
    return fail("INVALID_SIGNATURE", "is not a JWT", "a file of receipts holds one compact JWT a line, in UTF-8");
  if (!signer) return fail("INVALID_SIGNATURE", ...whyUnsigned(jws, payload.iss, trust));
  if (!jti) return fail("MISSING_JTI", "has no jti");
  for (const name of JWT_CLAIMS) if (name in payload) delete payload[name];
  if (number === COMPILED_FROM && schema === claimsSchema) schema = z.compile(claimsSchema);
  const issue = schema.safeParse(payload).error?.issues[0];
  if (issue) {
    return fail(
      "INVALID_SCHEMA",
      `does not fit the TrustProof schema at ${quote(issue.path.join("."))}: ${issue.message}`,
    );
  }
  const claims = payload as unknown as Claims;
  const { prev_hash, entry_hash } = claims.chain;
  if (digestOf(prev_hash.toLowerCase() + entryMaterial(claims, canonical)) !== entry_hash.toLowerCase()) {
    return fail("CHAIN_ENTRY_HASH_MISMATCH", "has an entry_hash that is not the hash of its claims");
  }
  return { number, token, claims, signer };
}

function keysFor(jws: Jws, trust: Trust): TrustedKey[] {
  if (!isEdDsa(jws)) return [];
  const named = trust.named(jws.header.kid);
  return named.length > 0 ? named : trust.candidates(jws.header.kid, readPart(jws.body)?.iss);
}

/** Starts checking the signatures of some tokens. Their claims are read later, so that they are short-lived garbage. */
function start(tokens: string[], trust: Trust) {
  const checks: Check[] = [];
  const read = tokens.map((token) => {
    const jws = readJws(token);
    const keys = jws ? keysFor(jws, trust) : [];
    const at = checks.length;
    if (jws) for (const { bytes } of keys) checks.push({ key: bytes, signed: jws.signed, signature: jws.signature });
    return { token, jws, keys, at };
  });
  const answers = checkSignatures(trust.engine, checks);
  // A batch that is ahead of the first bad receipt is never awaited.
  answers.catch(() => {});
  return { read, answers };
}

/** Hands each receipt to `visit`, in order, until one is bad. Returns how many there were. */
export async function readReceipts(
  batches: AsyncIterable<string[]> | Iterable<string[]>,
  trust: Trust,
  visit: (receipt: Receipt) => void | Promise<void>,
): Promise<number> {
  const ahead: ReturnType<typeof start>[] = [];
  let count = 0;
  const finish = async ({ read, answers }: ReturnType<typeof start>) => {
    const good = await answers;
    for (const { token, jws, keys, at } of read) {
      const signer = keys.find((_, index) => good[at + index]);
      const visited = visit(check(++count, token, jws, signer, trust));
      if (visited) await visited;
    }
  };
  for await (const tokens of batches) {
    ahead.push(start(tokens, trust));
    for (const batch of ahead.splice(0, ahead.length - BATCHES_AHEAD)) await finish(batch);
  }
  for (const batch of ahead) await finish(batch);
  return count;
}
