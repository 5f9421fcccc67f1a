// The ClawGuard message: a payload with its trust label and allowed uses.
import * as z from "zod";
import { dateTime, text, uniqueList } from "./strings.ts";

const receivers = [
  "planner",
  "data_broker",
  "policy_engine",
  "critic",
  "executor",
  "audit_writer",
  "approval_system",
] as const;

export const messageSchema = z.strictObject({
  schemaVersion: z.literal("clawguard.interComponentMessage.v1"),
  messageId: text,
  source: z.strictObject({
    component: z.enum([...receivers, "user", "tool_runtime"]),
    componentType: z.enum([
      "human",
      "llm_reasoning",
      "deterministic_mediator",
      "deterministic_authority",
      "deterministic_gate",
      "deterministic_executor",
      "deterministic_recorder",
      "external_tool",
    ]),
  }),
  destination: z.strictObject({ component: z.enum(receivers) }),
  trust: z.enum([
    "user_input",
    "llm_proposal",
    "untrusted_tool_output",
    "policy_decision",
    "critic_decision",
    "approval_grant",
    "audit_record",
  ]),
  allowedUse: uniqueList(
    z.enum([
      "planning_context",
      "policy_evaluation",
      "critic_evaluation",
      "display_to_user",
      "execution_authorization",
      "audit_recording",
      "memory_proposal",
      "data_broker_query",
    ]),
  ).min(1),
  createdAt: dateTime,
  payload: z.looseObject({}),
  provenance: z.strictObject({
    wrappedBy: text,
    verifiedBy: z
      .strictObject({
        component: z.enum(["policy_engine", "critic", "data_broker", "tool_runtime", "approval_system"]),
        traceId: text,
      })
      .nullable(),
    signature: z.strictObject({ algorithm: text, value: text }).nullable(),
  }),
});

export type Message = z.infer<typeof messageSchema>;
