// Another TrustProof issuer, written apart from Remit's own code: it signs with node:crypto and hashes by the spec.
import { createHash, generateKeyPairSync, randomUUID, sign } from "node:crypto";

export const sha256 = (text) => createHash("sha256").update(text).digest("hex");
const part = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");

export function sorted(value) {
  if (Array.isArray(value)) return `[${value.map(sorted)}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  return `{${Object.keys(value)
    .sort()
    .map((key) => `${JSON.stringify(key)}:${sorted(value[key])}`)}}`;
}

export function issuer(kid) {
  const { privateKey, publicKey } = generateKeyPairSync("ed25519");
  return {
    pem: publicKey.export({ type: "spki", format: "pem" }),
    jwk: { ...publicKey.export({ format: "jwk" }), kid },
    jwt(payload, header = {}) {
      const signed = `${part({ alg: "EdDSA", typ: "JWT", kid, ...header })}.${part(payload)}`;
      return `${signed}.${sign(null, Buffer.from(signed), privateKey).toString("base64url")}`;
    },
  };
}

/** The claims that follow `previous`. `chained` changes what the chain covers, before its hash is taken. */
export function claimsAfter(previous, chained = {}) {
  const entry = {
    subject: { type: "agent", id: "agent-zoë" },
    action: "checkout.purchase",
    resource: { type: "order", id: "order-1" },
    policy: { policy_v: "v0", scopes: ["orders:write"], constraints: {} },
    result: { decision: "allow", reason_codes: [] },
    hashes: { input_hash: sha256('{"order":1}'), output_hash: sha256('"paid"') },
    timestamp: "2026-12-01T10:00:00Z",
    jti: randomUUID(),
    ...chained,
  };
  const prev_hash = previous?.chain.entry_hash ?? "0".repeat(64);
  return { ...entry, chain: { prev_hash, entry_hash: sha256(prev_hash + sorted(entry)) }, iat: 1798882109 };
}

/** One chain, with a receipt from each of these issuers in turn. */
export function chainOf(issuers) {
  let claims;
  return issuers.map((one) => {
    claims = claimsAfter(claims);
    return one.jwt(claims);
  });
}
