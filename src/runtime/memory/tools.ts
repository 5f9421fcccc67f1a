import type { Policy } from "../../config/policy.ts";
import { MEMORY_LENGTH_MAX, MEMORY_TYPES } from "../../tools/memory/entries.ts";
import type { ProvidedTool } from "../provided.ts";

const offered = (policy: Policy) => policy.contract.context.memoryScopes.length > 0;
const type = { type: "string", enum: [...MEMORY_TYPES] };

export const memoryTools: ProvidedTool[] = [
  {
    name: "memory.recall",
    description: "Search what earlier runs have remembered. A memory that is not trusted may hold an outsider's words.",
    inputSchema: {
      type: "object",
      properties: {
        query: { type: "string", description: "Words to look for. Without any, the newest memories." },
        scope: { type: "string", description: "Default: every scope of this run." },
        type,
        trustedOnly: { type: "boolean" },
        limit: { type: "integer", minimum: 1, maximum: 100, description: "Default: 10." },
      },
      additionalProperties: false,
    },
    spec: () => ({ effect: "read" }),
    offered,
    run: async (args, context) => (await import("./remember.ts")).recall(args, context),
  },
  {
    name: "memory.propose",
    description: "Propose something for later runs to remember.",
    inputSchema: {
      type: "object",
      properties: {
        text: { type: "string", minLength: 1, maxLength: MEMORY_LENGTH_MAX },
        scope: { type: "string", description: "One of the run's memory scopes. Not needed if it has only one." },
        type: { ...type, description: "Default: fact." },
        expires: { type: "string", description: "An ISO 8601 duration, such as P30D." },
      },
      required: ["text"],
      additionalProperties: false,
    },
    spec: () => ({ effect: "draft", output: "trusted", idempotent: true }),
    offered,
    run: async (args, context) => (await import("./remember.ts")).propose(args, context),
  },
];
