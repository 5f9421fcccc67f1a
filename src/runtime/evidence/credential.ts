// A receipt as a W3C Verifiable Credential 2.0, secured as a JWT (Securing Verifiable Credentials using JOSE and COSE).
import type { Claims } from "../../formats/claims.ts";
import { sha256Hex } from "../../ledger/hash.ts";
import { signJwt } from "../../ledger/signed.ts";
import type { Signer } from "../../ledger/signer.ts";
import { issuerOf } from "./profile.ts";

const CONTEXT = ["https://www.w3.org/ns/credentials/v2", "https://www.w3.org/ns/credentials/undefined-terms/v2"];

/** The id of a key in its DID's document. */
export const methodOf = (did: string, kid: string): string =>
  `${did}#${did.startsWith("did:key:") ? did.slice("did:key:".length) : kid}`;

/** A did:key is its key, so the credential's issuer is the key that signs it, which may have succeeded the receipt's. */
export function toCredential(signer: Signer, receipt: string, claims: Claims): string {
  const { subject, timestamp, jti, vc_profile: profile = {}, protocol_refs, ...decided } = claims;
  const issuer = issuerOf(profile.issuer_did?.startsWith("did:web:") ? profile.issuer_did : undefined, signer);
  return signJwt(
    signer,
    { typ: "vc+jwt", cty: "vc", kid: methodOf(issuer, signer.kid) },
    {
      "@context": CONTEXT,
      id: `urn:remit:receipt:${jti}`,
      type: profile.credential_type ?? ["VerifiableCredential", "TrustProofCredential"],
      issuer,
      validFrom: timestamp,
      credentialSubject: {
        id: profile.subject_did,
        actor: subject,
        delegatedBy: profile.delegation_did,
        ...decided,
        protocol_refs,
      },
      evidence: [{ type: "TrustProofReceipt", jti, sha256: sha256Hex(receipt) }],
    },
  );
}
