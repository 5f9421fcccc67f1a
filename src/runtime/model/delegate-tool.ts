import type { ProvidedTool } from "../provided.ts";
import { ToolError } from "../types.ts";

const limit = { type: "integer", minimum: 0 };

/** Only the built-in agent has a model to delegate to, so it offers this tool itself and brings the function. */
export const delegateTool: ProvidedTool = {
  name: "agent.delegate",
  description:
    "Hand a part of the work to a helper with a fresh context, and get its answer. It can do no more than you, and spends your budget.",
  inputSchema: {
    type: "object",
    properties: {
      objective: { type: "string", minLength: 1, maxLength: 4000, description: "All that the helper needs to know." },
      tools: { type: "array", items: { type: "string" }, uniqueItems: true, description: "Default: all of yours." },
      writePolicy: { type: "string", enum: ["none", "draft-only", "reversible", "approved-irreversible"] },
      maxToolCalls: limit,
      maxModelCalls: limit,
      maxTokens: limit,
      maxCost: { type: "number", minimum: 0 },
    },
    required: ["objective"],
    additionalProperties: false,
  },
  // The child's own calls are decided one by one, and whatever it reads labels the whole family.
  spec: () => ({ effect: "read", output: "trusted" }),
  offered: () => false,
  run: () => Promise.reject(new ToolError("only `remit run` can delegate; in code, use run.child")),
};
