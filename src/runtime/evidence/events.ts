// A record as it leaves the process: an OAP event, and the ClawGuard messages that led to it.
import type { Claims } from "../../formats/claims.ts";
import type { CloudEvent } from "../../formats/cloud-event.ts";
import type { Message } from "../../formats/message.ts";
import { type Signs, signMessage, WRAPPED_BY } from "../../ledger/signed.ts";
import { CHANNELS, type ChannelName } from "../channels.ts";
import type { StoredRecord } from "../records.ts";

export const EVENT_SOURCE = "urn:remit";

/** The name of an event's schema, such as `action-denied`. */
export const schemaNameOf = (type: string): string => type.replace(/\B[A-Z]/g, "-$&").toLowerCase();

export function toEvent({ runId, seq, atMs, type, decision, tool, callId, data }: StoredRecord): CloudEvent {
  const { decided: _forReplay, ...told } = data;
  return {
    specversion: "1.0",
    id: data.jti,
    source: EVENT_SOURCE,
    type,
    datacontenttype: "application/json",
    dataschema: `${schemaNameOf(type)}/1.0`,
    time: new Date(atMs).toISOString(),
    data: { ...told, runId, seq, decision, ...(tool !== null && { tool }), ...(callId !== null && { callId }) },
  };
}

const COMPONENT_TYPES: Record<Message["source"]["component"], Message["source"]["componentType"]> = {
  user: "human",
  tool_runtime: "external_tool",
  planner: "llm_reasoning",
  policy_engine: "deterministic_authority",
  approval_system: "deterministic_gate",
  critic: "deterministic_gate",
  data_broker: "deterministic_mediator",
  executor: "deterministic_executor",
  audit_writer: "deterministic_recorder",
};

/** Only a recorded trace verifies a message: output that the policy declares trusted, and a person's approval. */
function verifierOf(channel: ChannelName, { data }: StoredRecord): Message["provenance"]["verifiedBy"] {
  if (channel === "grant") return { component: "approval_system", traceId: data.jti };
  const isOutput = channel === "output" || channel === "data";
  return isOutput && data.trusted ? { component: "policy_engine", traceId: data.jti } : null;
}

/** The messages of a record's trail, signed. Their payloads are references to its receipt. */
export function toMessages(signer: Signs, record: StoredRecord, claims: Claims): Message[] {
  const { runId, tool, callId, decision, data } = record;
  return data.trail.map((channel, index) => {
    const [from, to, trust, ...allowedUse] = CHANNELS[channel];
    const isInput = from === "user" || from === "planner";
    const isOutput = trust === "untrusted_tool_output";
    return signMessage(signer, {
      schemaVersion: "clawguard.interComponentMessage.v1",
      messageId: `${data.jti}.${index}`,
      source: { component: from, componentType: COMPONENT_TYPES[from] },
      destination: { component: to },
      trust,
      allowedUse,
      createdAt: claims.timestamp,
      payload: {
        runId,
        receipt: data.jti,
        tool: tool ?? undefined,
        callId: callId ?? undefined,
        inputHash: isOutput ? undefined : claims.hashes.input_hash,
        outputHash: isInput ? undefined : claims.hashes.output_hash,
        ...(!isInput && !isOutput && { decision, codes: data.codes, policyHash: claims.protocol_refs?.remit_policy }),
      },
      provenance: { wrappedBy: WRAPPED_BY + signer.kid, verifiedBy: verifierOf(channel, record), signature: null },
    });
  });
}
