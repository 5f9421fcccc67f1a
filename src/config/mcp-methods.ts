import type { ToolSpec } from "./sections/tools.ts";

/**
 * The MCP methods that the gateway decides as it does a tool. A contract allows them by these names, and may describe
 * them itself. A resource's `path` and `url` are its URI, where that names a file or an unlisted web address.
 */
export const MCP_METHODS: ReadonlyMap<string, ToolSpec> = new Map([
  ["resources/read", { effect: "read", paths: ["path"], targets: ["url"], polls: true }],
  ["resources/subscribe", { effect: "read", paths: ["path"], targets: ["url"], polls: true }],
  ["prompts/get", { effect: "read", polls: true }],
  ["completion/complete", { effect: "read", polls: true }],
  ["sampling/createMessage", { effect: "read", polls: true }],
  ["elicitation/create", { effect: "read", polls: true }],
]);

/**
 * What a server asks of the client. These are no acts of the agent's, so `allowedTools` need not name them; rules,
 * `requiredApprovals`, data classes and budgets apply.
 */
export const SERVER_QUESTIONS: readonly string[] = ["sampling/createMessage", "elicitation/create"];
