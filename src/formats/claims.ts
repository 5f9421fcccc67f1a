// TrustProof claims: the payload of a receipt.
import * as z from "zod";
import { integer, text } from "./strings.ts";

const sha256Hex = z.string().regex(/^[a-fA-F0-9]{64}$/);
const optionalString = z.string().optional();

export const constraintsSchema = z.strictObject({
  max_amount_cents: integer.min(0).optional(),
  currency_allowlist: z.array(text).optional(),
  merchant_allowlist: z.array(text).optional(),
});

const protocolRefsSchema = z.looseObject({
  verifiable_intent_id: optionalString,
  ap2_mandate_id: optionalString,
  ap2_mandate_type: z.enum(["intent", "cart", "payment"]).optional(),
  a2a_task_id: optionalString,
  acp_checkout_id: optionalString,
  x402_payment_hash: optionalString,
  mcp_tool_call_id: optionalString,
  upstream_proof: optionalString,
});

export const claimsSchema = z.strictObject({
  subject: z.strictObject({ type: z.enum(["human", "agent"]), id: text }),
  action: text,
  resource: z.strictObject({ type: text, id: text }),
  policy: z.strictObject({ policy_v: z.literal("v0"), scopes: z.array(text), constraints: constraintsSchema }),
  result: z.strictObject({ decision: z.enum(["allow", "deny", "step_up"]), reason_codes: z.array(text) }),
  hashes: z.strictObject({ input_hash: sha256Hex, output_hash: sha256Hex }),
  timestamp: z.string().regex(/^\d{4}-\d{2}-\d{2}T\d{2}:\d{2}:\d{2}(?:\.\d+)?Z$/),
  jti: text,
  chain: z.strictObject({ prev_hash: sha256Hex, entry_hash: sha256Hex }),
  protocol_refs: protocolRefsSchema.optional(),
  vc_profile: z
    .strictObject({
      vc_version: z.literal("2.0").optional(),
      credential_type: z.array(z.string()).optional(),
      issuer_did: optionalString,
      subject_did: optionalString,
      delegation_did: optionalString,
    })
    .optional(),
});

export type Claims = z.infer<typeof claimsSchema>;
export type ProtocolRefs = z.infer<typeof protocolRefsSchema>;
export type Verdict = Claims["result"]["decision"];
