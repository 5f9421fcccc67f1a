// The MiRuntime contract: what a run may do, its state, and its evidence.
import * as z from "zod";
import { dateTime, integer, text, uniqueList, uriReference } from "./strings.ts";

const strings = z.array(z.string());

export const intentSchema = z.strictObject({
  objective: text.max(4000),
  riskClass: z.enum(["read-only", "draft", "reversible-change", "irreversible-change", "high-impact-decision"]),
  successCriteria: z.array(text).min(1),
  requestedBy: text.optional(),
});

const sourceSchema = z.strictObject({
  sourceId: text,
  uri: uriReference,
  provenance: text,
  scope: text,
  classification: z.string().optional(),
  contentHash: z.string().optional(),
});

export const contextSchema = z.strictObject({
  sources: z.array(sourceSchema),
  memoryScopes: uniqueList(z.string()),
  prohibitedDataClasses: uniqueList(z.string()),
  freshnessPolicy: z.string().optional(),
});

export const authoritySchema = z.strictObject({
  subject: text,
  allowedTools: uniqueList(z.string()),
  writePolicy: z.enum(["none", "draft-only", "reversible", "approved-irreversible"]),
  requiredApprovals: strings,
  credentialAudience: strings.optional(),
  allowedEgress: strings.optional(),
});

export const executionSchema = z.strictObject({
  state: z.enum([
    "created",
    "provisioning",
    "running",
    "awaiting-approval",
    "recovering",
    "completed",
    "failed",
    "terminated",
  ]),
  checkpointPolicy: z.enum(["none", "periodic", "before-side-effect", "before-risk-transition"]),
  budgets: z.strictObject({
    maxDurationSeconds: integer.min(1).optional(),
    maxModelCalls: integer.min(0).optional(),
    maxToolCalls: integer.min(0).optional(),
    maxCost: z.number().min(0).optional(),
    maxTokens: integer.min(0).optional(),
  }),
  startedAtUtc: dateTime.optional(),
  stoppingConditions: strings.optional(),
  recoveryPolicy: z.string().optional(),
});

export const contractSchema = z.strictObject({
  contractVersion: z.string().regex(/^[0-9]+\.[0-9]+\.[0-9]+$/, "is not a version such as 1.0.0"),
  runId: text.max(200),
  intent: intentSchema,
  context: contextSchema,
  authority: authoritySchema,
  execution: executionSchema,
  evidence: z.strictObject({
    events: strings,
    artifacts: strings,
    unresolvedUncertainty: strings,
    ledgerUri: uriReference.optional(),
  }),
});

export type Contract = z.infer<typeof contractSchema>;
export type ContextSource = z.infer<typeof sourceSchema>;
export type RunState = Contract["execution"]["state"];
export type Budgets = Contract["execution"]["budgets"];
