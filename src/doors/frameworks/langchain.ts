// remit-runtime/langchain: a middleware that puts a LangChain agent's tools and model under a run.
import { type AIMessage, ToolMessage } from "@langchain/core/messages";
import { convertToOpenAITool, isLangChainTool } from "@langchain/core/utils/function_calling";
import { type Command, interrupt, isGraphInterrupt } from "@langchain/langgraph";
import { type AgentMiddleware, createMiddleware, ToolInvocationError } from "langchain";
import { messageOf } from "../../formats/errors.ts";
import { describeAsJson } from "../../formats/json.ts";
import { estimateTokens } from "../../runtime/model/amounts.ts";
import { Recent } from "../../runtime/recent.ts";
import type { Run } from "../../runtime/run.ts";
import { type CallResult, NotExecuted, ToolError } from "../../runtime/types.ts";
import { carry, editNote, refusalText } from "./calls.ts";
import { chatModelOf } from "./langchain-model.ts";
import { afterFailure, reported, reserve } from "./metering.ts";
import {
  checkSource,
  checkUngoverned,
  type GovernOptions,
  hear,
  lazyRun,
  type RunSource,
  textOfContent,
} from "./source.ts";

export { ModelCallDenied } from "./metering.ts";
export type { GovernOptions } from "./source.ts";

type WrapToolCall = NonNullable<AgentMiddleware["wrapToolCall"]>;
type ToolRequest = Parameters<WrapToolCall>[0];

/** What a tool gave, as it is stored and masked. */
interface Given {
  content: ToolMessage["content"];
  artifact?: unknown;
}

const INTERRUPTED = "the tool interrupted the graph";

function givenBy(answer: ToolMessage | Command): Given {
  if (ToolMessage.isInstance(answer)) return { content: answer.content, artifact: answer.artifact };
  return { content: JSON.stringify(describeAsJson(answer.update)) };
}

function messageOfResult({ toolCall }: ToolRequest, result: CallResult<Given>): ToolMessage {
  const about = { name: toolCall.name, tool_call_id: toolCall.id ?? "" };
  if (result.status !== "done") return new ToolMessage({ ...about, status: "error", content: refusalText(result) });
  const { content = "", artifact } = result.value ?? {};
  const note = editNote(result);
  return new ToolMessage({
    ...about,
    artifact,
    content: note ? `${note}\nIt gave: ${textOfContent(content)}` : content,
  });
}

async function callTool(
  run: Run,
  request: ToolRequest,
  handler: Parameters<WrapToolCall>[1],
): Promise<ToolMessage | Command> {
  const { toolCall, runtime } = request;
  const seen: { answer?: ToolMessage | Command; given?: Given; interruption?: unknown } = {};
  const execute = async (edited: { input: unknown } | undefined) => {
    try {
      seen.answer = await handler(
        edited ? { ...request, toolCall: { ...toolCall, args: edited.input as object } } : request,
      );
    } catch (error) {
      if (ToolInvocationError.isInstance(error)) throw new NotExecuted(messageOf(error));
      if (!isGraphInterrupt(error)) throw error;
      seen.interruption = error;
      throw new NotExecuted(INTERRUPTED);
    }
    seen.given = givenBy(seen.answer);
    if (ToolMessage.isInstance(seen.answer) && seen.answer.status === "error")
      throw new ToolError(textOfContent(seen.given.content));
    return seen.given;
  };
  for (let resumes = 0; ; ) {
    // LangGraph runs a tool that interrupted from its start again, which to Remit is a further call.
    const id = toolCall.id && (resumes === 0 ? toolCall.id : `${toolCall.id}#${resumes}`);
    const result = await carry(run, { tool: toolCall.name, input: toolCall.args, id }, execute, runtime.signal);
    if (seen.interruption) throw seen.interruption;
    if (result.error === INTERRUPTED && id) resumes++;
    else if (result.status === "pending" && runtime.configurable?.__pregel_checkpointer) {
      // Whatever the graph is resumed with, the store is asked again.
      const { approvalId, reasons } = result;
      interrupt({
        type: "remit-approval",
        approvalId,
        runId: run.id,
        tool: toolCall.name,
        args: toolCall.args,
        reasons,
      });
    } else {
      const untouched = result.status === "done" && result.value === seen.given && !result.editedArgs;
      return untouched && seen.answer ? seen.answer : messageOfResult(request, result);
    }
  }
}

/**
 * Give it a Remit, and each `thread_id` is a run of its own. With a checkpointer, a call that needs a person interrupts
 * the graph. Resuming only wakes it: it runs if the question has been approved in Remit, and never twice.
 * List it last, so that it decides the call as other middleware has left it.
 */
export function govern(source: RunSource, options: GovernOptions = {}): AgentMiddleware {
  checkSource(source);
  const runs = new Recent<() => Promise<Run>>(1000);
  const runOf = ({ configurable }: { configurable?: Record<string, unknown> }) => {
    const thread = configurable?.thread_id;
    const runId = options.runId ?? ("startRun" in source && thread !== undefined ? String(thread) : undefined);
    return (runs.get(runId ?? "") ?? runs.set(runId ?? "", lazyRun(source, "langchain", { ...options, runId })))();
  };
  return createMiddleware({
    name: "Remit",
    wrapToolCall: async (request, handler) =>
      callTool(await runOf(request.runtime), request as ToolRequest, handler as never),
    async wrapModelCall(request, handler) {
      const run = await runOf(request.runtime);
      const { messages, systemMessage } = request;
      const said = messages.flatMap(({ type, content }) => (type === "human" ? textOfContent(content) : []));
      if (options.userInput) await hear(run, said);
      const nameOf = (tool: object) => String(Reflect.get(tool, "name") ?? Reflect.get(tool, "type"));
      for (const tool of request.tools) if (!("invoke" in tool)) checkUngoverned(nameOf(tool), options);
      const names = [...(await run.allowed(request.tools.map(nameOf))), ...(options.ungoverned ?? [])];
      const tools = request.tools.filter((tool) => names.includes(nameOf(tool)));
      const chat = await chatModelOf(request.model);
      const reservation = await reserve(run, {
        model: chat.name,
        inputTokens: estimateTokens([
          [systemMessage, ...messages].map((message) => [message?.content, (message as AIMessage)?.tool_calls]),
          tools.map((tool) => (isLangChainTool(tool) ? convertToOpenAITool(tool) : tool)),
        ]),
        maxOutputTokens: chat.maxOutputTokens,
      });
      const model = chat.capped(reservation.maxOutputTokens) as typeof request.model;
      const answer = await Promise.try(() => handler({ ...request, tools, model })).catch((error) =>
        afterFailure(reservation, error),
      );
      const usage = (answer as AIMessage).usage_metadata;
      const inputTokens = reported(usage?.input_tokens);
      await reservation.settle({
        inputTokens,
        outputTokens: inputTokens && usage?.output_tokens,
        cacheReadTokens: usage?.input_token_details?.cache_read,
        cacheWriteTokens: usage?.input_token_details?.cache_creation,
      });
      return answer;
    },
  });
}
