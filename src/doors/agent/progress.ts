import type { JsonObject } from "../../formats/json.ts";
import type { Spend } from "../../policy/types.ts";
import type { Judgement } from "../../runtime/critic/judge.ts";
import type { CallResult } from "../../runtime/types.ts";

/** What happens in a run of the built-in agent, or in one of its children. Secrets in it are masked. */
export type Progress = { runId: string } & (
  | { type: "reply"; text: string; spent: Spend }
  | { type: "retry"; message: string; waitMs: number }
  | { type: "call"; tool: string; args: JsonObject }
  | { type: "result"; tool: string; result: CallResult }
  | { type: "judged"; judgement: Judgement }
);
