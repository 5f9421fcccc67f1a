import { asText, type Host } from "../host.ts";
import { beforeTool, readEvent } from "./claude-code.ts";

/** Codex takes a question, or a field that it does not know, for a failed hook, and then runs the tool. */
export const codex: Host = {
  read: (payload) => readEvent(payload, false),
  write(answer, payload) {
    if (answer.kind === "silent") return undefined;
    if (answer.kind === "edit") return beforeTool({ permissionDecision: "allow", updatedInput: answer.args });
    if (answer.kind === "mask") return { decision: "block", reason: asText(answer.output) };
    if (payload.hook_event_name !== "PreToolUse") return { decision: "block", reason: answer.message };
    return beforeTool({ permissionDecision: "deny", permissionDecisionReason: answer.message });
  },
};
