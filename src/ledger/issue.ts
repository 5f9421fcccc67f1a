import type { Claims } from "../formats/claims.ts";
import { canonicalJson } from "../formats/json.ts";
import { type ChainedClaims, entryMaterial } from "./chain.ts";
import { sha256Hex } from "./hash.ts";
import type { Signer } from "./signer.ts";

export type UnchainedClaims = ChainedClaims & Pick<Claims, "protocol_refs" | "vc_profile">;

const written = new WeakMap<object, string>();

/** Marks a claim that many receipts share, such as a run's policy, so that its canonical JSON is written once. */
export function sharedClaim<Claim extends object>(claim: Claim): Claim {
  written.set(claim, canonicalJson(claim));
  return claim;
}

const canonical = (claim: unknown) => written.get(claim as object) ?? canonicalJson(claim);

/** Links claims to the receipt before them and signs them. */
export function issueReceipt(
  signer: Signer,
  claims: UnchainedClaims,
  prevHash: string,
): { receipt: string; entryHash: string } {
  const material = entryMaterial(claims, canonical);
  const entryHash = sha256Hex(prevHash + material);
  let payload = `${material.slice(0, -1)},"chain":{"prev_hash":"${prevHash}","entry_hash":"${entryHash}"}`;
  if (claims.protocol_refs) payload += `,"protocol_refs":${JSON.stringify(claims.protocol_refs)}`;
  if (claims.vc_profile) payload += `,"vc_profile":${canonical(claims.vc_profile)}`;
  return { receipt: signer.jwt(`${payload}}`), entryHash };
}
