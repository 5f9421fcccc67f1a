// Each host's events and answers, as its documentation gives them.
import { REMIT } from "../support/site.ts";

export const HOOK = REMIT.replace("remit.js", "hook.cjs");

const claudeLike = {
  shell: "Bash",
  prompt: (prompt) => ({ hook_event_name: "UserPromptSubmit", session_id: "s1", prompt }),
  before: (tool_name, tool_input, tool_use_id) => ({
    hook_event_name: "PreToolUse",
    session_id: "s1",
    permission_mode: "default",
    tool_name,
    tool_input,
    tool_use_id,
  }),
  after: (tool_name, tool_input, tool_use_id, tool_response) => ({
    hook_event_name: "PostToolUse",
    session_id: "s1",
    tool_name,
    tool_input,
    tool_use_id,
    tool_response,
  }),
  denial: ({ hookSpecificOutput: out } = {}) => out?.permissionDecision === "deny" && out.permissionDecisionReason,
  silence: undefined,
};

export const HOSTS = {
  "claude-code": claudeLike,
  codex: claudeLike,
  gemini: {
    shell: "run_shell_command",
    prompt: (prompt) => ({ hook_event_name: "BeforeAgent", session_id: "s1", prompt }),
    before: (tool_name, tool_input) => ({ hook_event_name: "BeforeTool", session_id: "s1", tool_name, tool_input }),
    after: (tool_name, tool_input, _id, llmContent) => ({
      hook_event_name: "AfterTool",
      session_id: "s1",
      tool_name,
      tool_input,
      tool_response: { llmContent },
    }),
    denial: (body) => body?.decision === "deny" && body.reason,
    silence: undefined,
  },
  cursor: {
    shell: "Shell",
    prompt: (prompt) => ({
      hook_event_name: "beforeSubmitPrompt",
      conversation_id: "s1",
      cursor_version: "3.0",
      prompt,
    }),
    before: (tool_name, tool_input, tool_use_id) => ({
      hook_event_name: "preToolUse",
      conversation_id: "s1",
      cursor_version: "3.0",
      tool_name,
      tool_input,
      tool_use_id,
    }),
    after: (tool_name, tool_input, tool_use_id, output) => ({
      hook_event_name: "postToolUse",
      conversation_id: "s1",
      cursor_version: "3.0",
      tool_name,
      tool_input,
      tool_use_id,
      tool_output: JSON.stringify(output),
    }),
    denial: (body) => body?.permission === "deny" && body.agent_message,
    silence: { permission: "allow" },
  },
  openclaw: {
    shell: "exec",
    prompt: (prompt) => ({
      hook: "before_agent_run",
      event: { prompt, senderIsOwner: true },
      ctx: { sessionId: "s1" },
    }),
    before: (toolName, params, toolCallId) => ({
      hook: "before_tool_call",
      event: { toolName, params, toolCallId },
      ctx: { sessionId: "s1" },
    }),
    after: (toolName, params, toolCallId, result) => ({
      hook: "after_tool_call",
      event: { toolName, params, toolCallId, result },
      ctx: { sessionId: "s1" },
    }),
    denial: (body) => body?.block === true && body.blockReason,
    silence: undefined,
  },
};

/** Sends a host's events to `remit hook`, one process each. */
export function hookOf(site, name) {
  const host = HOSTS[name];
  let calls = 0;
  const send = async (event, { args = [], ...options } = {}) => {
    const input = typeof event === "string" ? event : JSON.stringify(event);
    const result = await site.cli(["hook", name, ...args], { input, ...options });
    const body = result.stdout ? JSON.parse(result.stdout) : undefined;
    return { ...result, body, denial: host.denial(body) };
  };
  return {
    send,
    prompt: (text) => send(host.prompt(text)),
    before: (tool, input, options?) => send(host.before(tool, input, `call-${++calls}`), options),
    after: (tool, input, output) => send(host.after(tool, input, `call-${calls}`, output)),
    shell: (command, options?) =>
      send(host.before(host.shell, { command, description: `Try ${++calls}` }, `call-${calls}`), options),
    ran: (command, output) => send(host.after(host.shell, { command }, `call-${calls}`, output)),
  };
}
