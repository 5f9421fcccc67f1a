// What holds of each receipt by itself: its signature, its claims, and the hash of its entry.
import { type Claims, claimsSchema } from "../../formats/claims.ts";
import { canonicalJson } from "../../formats/json.ts";
import { quote } from "../../formats/text.ts";
import { digestOf } from "../bytes.ts";
import { entryMaterial } from "../chain.ts";
import { type Jwt, readJwt } from "../signed.ts";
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
const BATCHES_AHEAD = 12;
const JWT_CLAIMS = ["iat", "exp", "nbf", "iss", "aud", "sub"];

export function problemOf({ number, claims }: Receipt, code: ProblemCode, what: string, hint?: string): Problem {
  return { code, message: `receipt ${number} ${what}`, receipt: number, jti: claims.jti, hint };
}

function whyUnsigned(jwt: Jwt | undefined, trust: Trust): [what: string, hint?: string] {
  if (!jwt) return ["is not a JWT", "a file of receipts holds one compact JWT a line, in UTF-8"];
  if (!isEdDsa(jwt)) return ["is not signed with plain EdDSA"];
  const { kid = jwt.payload.iss } = jwt.header;
  const isKnown = trust.candidates(kid).some((key) => key.kid === kid || key.names.length > 0);
  if (isKnown || typeof kid !== "string")
    return ["has a signature that does not fit: it was altered, or the key is wrong"];
  const hint = "give that issuer's key too; after a rotation, add the certificates (`remit keys export --format jwks`)";
  return [`is not signed by a key that you gave: it names the key ${quote(kid, 80)}`, hint];
}

function check(
  number: number,
  token: string,
  jwt: Jwt | undefined,
  signer: TrustedKey | undefined,
  trust: Trust,
): Receipt {
  const jti = typeof jwt?.payload.jti === "string" ? jwt.payload.jti : undefined;
  const fail = (code: ProblemCode, what: string, hint?: string) =>
    refute(code, `receipt ${number} ${what}`, { receipt: number, jti, hint });
  if (!jwt || !signer) return fail("INVALID_SIGNATURE", ...whyUnsigned(jwt, trust));
  if (!jti) return fail("MISSING_JTI", "has no jti");
  const { payload } = jwt;
  for (const name of JWT_CLAIMS) if (name in payload) delete payload[name];
  const [issue] = claimsSchema.safeParse(payload).error?.issues ?? [];
  if (issue)
    return fail(
      "INVALID_SCHEMA",
      `does not fit the TrustProof schema at ${quote(issue.path.join("."))}: ${issue.message}`,
    );
  const claims = payload as unknown as Claims;
  const { prev_hash, entry_hash } = claims.chain;
  if (digestOf(prev_hash.toLowerCase() + entryMaterial(claims, canonicalJson)) !== entry_hash.toLowerCase()) {
    return fail("CHAIN_ENTRY_HASH_MISMATCH", "has an entry_hash that is not the hash of its claims");
  }
  return { number, token, claims, signer };
}

/** Starts checking the signatures of some tokens. */
function start(tokens: string[], trust: Trust) {
  const checks: Check[] = [];
  const read = tokens.map((token) => {
    const jwt = readJwt(token);
    const keys = jwt && isEdDsa(jwt) ? trust.candidates(jwt.header.kid, jwt.payload.iss) : [];
    const at = checks.length;
    if (jwt) for (const { bytes } of keys) checks.push({ key: bytes, signed: jwt.signed, signature: jwt.signature });
    return { token, jwt, keys, at };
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
    for (const { token, jwt, keys, at } of read) {
      const signer = keys.find((_, index) => good[at + index]);
      const visited = visit(check(++count, token, jwt, signer, trust));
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
