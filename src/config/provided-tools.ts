/** The tools that Remit itself provides. A config may allow them, and put rules on them, without describing them. */
export const PROVIDED_TOOL_NAMES = [
  "repository.read",
  "repository.search",
  "repository.write",
  "repository.edit",
  "repository.delete",
  "sandbox.test",
  "sandbox.shell",
  "web.fetch",
  "context.list",
  "context.read",
  "context.query",
  "memory.recall",
  "memory.propose",
  "agent.delegate",
] as const;

export type ProvidedToolName = (typeof PROVIDED_TOOL_NAMES)[number];
