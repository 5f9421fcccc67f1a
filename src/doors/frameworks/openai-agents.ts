// remit-runtime/openai-agents: an agent of the OpenAI Agents SDK, and all that it hands off to, under a run.
import {
  type Agent,
  type FunctionTool,
  getDefaultModel,
  type Handoff,
  type Model,
  type ModelProvider,
  type ModelRequest,
  Runner,
  type Tool,
} from "@openai/agents";
import { estimateTokens, type ModelUsage } from "../../runtime/model/amounts.ts";
import type { Run } from "../../runtime/run.ts";
import { carry, editNote, questionFor, refusalText } from "./calls.ts";
import { afterFailure, eitherSignal, reported, reserve } from "./metering.ts";
import { rethrowing } from "./openai-agents-throws.ts";
import { checkUngoverned, type GovernOptions, hear, lazyRun, type RunSource, textOfContent } from "./source.ts";

export { ModelCallDenied } from "./metering.ts";

export interface AgentOptions extends GovernOptions {
  /** Finds the model of an agent that names it as text. Default: the SDK's default provider. */
  modelProvider?: ModelProvider | undefined;
  /** The name to price a `Model` object by, if it is not one of OpenAI's own. */
  model?: string | undefined;
}

// biome-ignore lint/suspicious/noExplicitAny: the SDK's own spelling of an agent with any context and output
type AnyAgent = Agent<any, any>;
type Open = () => Promise<Run>;
type Details = Record<string, number> | Record<string, number>[] | undefined;

function governTool(tool: Tool, open: Open, options: AgentOptions): Tool {
  if (tool.type !== "function") {
    checkUngoverned(tool.name, options);
    return tool;
  }
  const { name } = tool;
  const governed: Partial<FunctionTool> = {
    async needsApproval(context, input, id) {
      const pending = await questionFor(await open(), { tool: name, input, id });
      return pending !== undefined || tool.needsApproval(context, input as never, id);
    },
    async invoke(context, text, details) {
      const call = { tool: name, input: JSON.parse(text || "{}"), id: details?.toolCall?.callId };
      const execute = (edited: { input: unknown } | undefined, signal: AbortSignal) =>
        rethrowing(() => tool.invoke(context, edited ? JSON.stringify(edited.input) : text, { ...details, signal }));
      const result = await carry(await open(), call, execute, details?.signal);
      const note = result.status === "done" ? editNote(result) : refusalText(result);
      if (note === undefined || (tool.outputSchema && result.status === "done")) return result.value;
      if (!tool.outputSchema)
        return result.status === "done" ? `${note}\nIt gave: ${JSON.stringify(result.value)}` : note;
      // Its output has to fit its schema, which only its own error function can see to.
      if (tool.errorFunction) return tool.errorFunction(context, new Error(note), details);
      throw new Error(note);
    },
  };
  return { ...tool, ...governed } as Tool;
}

function usageOf(usage: { inputTokens: number; outputTokens: number; inputTokensDetails?: Details }): ModelUsage {
  const cacheReadTokens = [usage.inputTokensDetails ?? []]
    .flat()
    .reduce((sum, part) => sum + (part.cached_tokens ?? 0), 0);
  const inputTokens = reported(usage.inputTokens);
  return { inputTokens, outputTokens: inputTokens && usage.outputTokens, cacheReadTokens };
}

function metered(given: string | Model, open: Open, options: AgentOptions): Model {
  const name = typeof given === "string" ? given || getDefaultModel() : (options.model ?? Reflect.get(given, "_model"));
  const find = async () =>
    typeof given === "string" ? (options.modelProvider ?? new Runner().config.modelProvider).getModel(name) : given;
  const begin = async (request: ModelRequest) => {
    const [run, model] = await Promise.all([open(), find()]);
    const { input, systemInstructions, modelSettings, handoffs } = request;
    const items = typeof input === "string" ? [{ role: "user", content: input }] : input;
    if (options.userInput)
      await hear(
        run,
        items.flatMap((item) => ("role" in item && item.role === "user" ? textOfContent(item.content) : [])),
      );
    const names = [...(await run.allowed(request.tools.map(({ name }) => name))), ...(options.ungoverned ?? [])];
    const tools = request.tools.filter(({ name }) => names.includes(name));
    const reservation = await reserve(run, {
      model: typeof name === "string" ? name : undefined,
      inputTokens: estimateTokens([systemInstructions, input, tools, handoffs]),
      maxOutputTokens: modelSettings.maxTokens,
    });
    const signal = eitherSignal(reservation.signal, request.signal);
    const capped = { ...modelSettings, maxTokens: reservation.maxOutputTokens };
    return { model, reservation, sent: { ...request, tools, modelSettings: capped, signal } };
  };
  return {
    async getResponse(request) {
      const { model, reservation, sent } = await begin(request);
      const response = await Promise.try(() => model.getResponse(sent)).catch((error) =>
        afterFailure(reservation, error),
      );
      await reservation.settle(usageOf(response.usage));
      return response;
    },
    async *getStreamedResponse(request) {
      const { model, reservation, sent } = await begin(request);
      let began = false;
      try {
        for await (const event of model.getStreamedResponse(sent)) {
          began = true;
          if (event.type === "response_done") await reservation.settle(usageOf(event.response.usage));
          yield event;
        }
      } catch (error) {
        await afterFailure(reservation, error, began);
      } finally {
        await reservation.settle();
      }
    },
    getRetryAdvice: async (advice) => (await find()).getRetryAdvice?.(advice),
  };
}

/**
 * A copy of `agent` whose tools, MCP tools, model and handoffs are under a run. A call that needs a person becomes an
 * interruption. `state.approve` only wakes it: it runs if the question has been approved in Remit, and never twice.
 */
export function govern<Given extends AnyAgent>(source: RunSource, agent: Given, options: AgentOptions = {}): Given {
  const open = lazyRun(source, "openai-agents", options);
  const copies = new Map<AnyAgent, AnyAgent>();
  const governHandoff = (target: AnyAgent | Handoff): AnyAgent | Handoff => {
    if (!("onInvokeHandoff" in target)) return governAgent(target);
    const onInvokeHandoff: Handoff["onInvokeHandoff"] = async (...args) =>
      governAgent(await target.onInvokeHandoff(...args));
    return Object.assign(Object.create(Object.getPrototypeOf(target)), target, {
      agent: governAgent(target.agent),
      onInvokeHandoff,
    });
  };
  const governAgent = (original: AnyAgent): AnyAgent => {
    const known = copies.get(original);
    if (known) return known;
    const copy = original.clone({
      model: metered(original.model, open, options),
      modelSettings: original.modelSettings,
      tools: original.tools.map((tool) => governTool(tool, open, options)),
    });
    copies.set(original, copy).set(copy, copy);
    copy.handoffs = original.handoffs.map(governHandoff);
    copy.getMcpTools = async (...args) =>
      (await original.getMcpTools(...args)).map((tool) => governTool(tool, open, options));
    // A listener on the original hears the copy's events too.
    copy.emit = original.emit.bind(original);
    copy.on = original.on.bind(original);
    return copy;
  };
  return governAgent(agent) as Given;
}
