// remit-runtime/ai: the AI SDK's tools and model, under a run.
import {
  asSchema,
  gateway,
  type LanguageModel,
  type LanguageModelMiddleware,
  type Tool,
  type ToolApprovalStatus,
  type ToolSet,
  wrapLanguageModel,
} from "ai";
import { messageOf } from "../../formats/errors.ts";
import { explain } from "../../policy/reasons.ts";
import { estimateTokens, type ModelUsage } from "../../runtime/model/amounts.ts";
import type { ModelReservation } from "../../runtime/model/budget.ts";
import type { Run } from "../../runtime/run.ts";
import { NotExecuted } from "../../runtime/types.ts";
import { carry, editNote, questionFor, refusalText } from "./calls.ts";
import { afterFailure, eitherSignal, reported, reserve } from "./metering.ts";
import { checkUngoverned, type GovernOptions, hear, lazyRun, type RunSource, textOfContent } from "./source.ts";

export { ModelCallDenied } from "./metering.ts";
export type { GovernOptions } from "./source.ts";

type Wrapped = Parameters<NonNullable<LanguageModelMiddleware["wrapGenerate"]>>[0];
type Usage = Awaited<ReturnType<Wrapped["doGenerate"]>>["usage"];
type Stream = Awaited<ReturnType<Wrapped["doStream"]>>["stream"];

const usageOf = ({ inputTokens, outputTokens }: Usage): ModelUsage => ({
  inputTokens: reported(inputTokens.total),
  outputTokens: inputTokens.total ? outputTokens.total : undefined,
  cacheReadTokens: inputTokens.cacheRead,
  cacheWriteTokens: inputTokens.cacheWrite,
});

/** Reads the provider's stream to its end whether or not anyone reads the copy, so that the call is always settled. */
function settling(stream: Stream, reservation: ModelReservation): Stream {
  const reader = stream.getReader();
  return new ReadableStream({
    start(copy) {
      const pump = async () => {
        try {
          for (let read = await reader.read(); !read.done; read = await reader.read()) {
            if (read.value.type === "finish") await reservation.settle(usageOf(read.value.usage));
            copy.enqueue(read.value);
          }
        } finally {
          await reservation.settle();
        }
        copy.close();
      };
      pump().catch((error) => copy.error(error));
    },
    cancel: (reason) => reader.cancel(reason),
  });
}

function metered(model: LanguageModel, open: () => Promise<Run>, options: GovernOptions): LanguageModel {
  const begin = async ({ model, params }: Wrapped) => {
    const run = await open();
    const { prompt, maxOutputTokens, abortSignal } = params;
    if (options.userInput)
      await hear(
        run,
        prompt.flatMap(({ role, content }) => (role === "user" ? textOfContent(content) : [])),
      );
    const names = [...(await run.allowed(params.tools?.map(({ name }) => name) ?? [])), ...(options.ungoverned ?? [])];
    const tools = params.tools?.filter(({ name }) => names.includes(name));
    const name = { model: model.modelId, provider: model.provider.split(".")[0] || undefined };
    const reservation = await reserve(run, { ...name, inputTokens: estimateTokens([prompt, tools]), maxOutputTokens });
    const signal = eitherSignal(reservation.signal, abortSignal);
    return {
      reservation,
      sent: { ...params, tools, maxOutputTokens: reservation.maxOutputTokens, abortSignal: signal },
    };
  };
  const middleware: LanguageModelMiddleware = {
    async wrapGenerate(call) {
      const { reservation, sent } = await begin(call);
      const result = await Promise.try(() => call.model.doGenerate(sent)).catch((error) =>
        afterFailure(reservation, error),
      );
      await reservation.settle(usageOf(result.usage));
      return result;
    },
    async wrapStream(call) {
      const { reservation, sent } = await begin(call);
      const result = await Promise.try(() => call.model.doStream(sent)).catch((error) =>
        afterFailure(reservation, error),
      );
      return { ...result, stream: settling(result.stream, reservation) };
    },
  };
  const found =
    typeof model === "string" ? (globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway).languageModel(model) : model;
  return wrapLanguageModel({ model: found, middleware });
}

async function parsed(tool: Tool, input: unknown): Promise<unknown> {
  const result = await asSchema(tool.inputSchema).validate?.(input);
  if (result && !result.success) throw new NotExecuted(`the edited arguments do not fit: ${messageOf(result.error)}`);
  return result ? result.value : input;
}

/** A streaming tool's early results would reach the caller unlabelled and unreceipted, so only its last one does. */
async function lastOf(result: unknown): Promise<unknown> {
  if (typeof result !== "object" || result === null || !(Symbol.asyncIterator in result)) return result;
  let last: unknown;
  for await (last of result as AsyncIterable<unknown>);
  return last;
}

function governTool(name: string, tool: Tool, open: () => Promise<Run>, options: GovernOptions): Tool {
  const { execute, toModelOutput } = tool;
  if (!execute) {
    checkUngoverned(name, options);
    return tool;
  }
  const notes = new Map<string, string>();
  const governed: Pick<Tool, "execute" | "toModelOutput"> = {
    async execute(input, context) {
      const id = context.toolCallId;
      const result = await carry(
        await open(),
        { tool: name, input, id },
        async (edited, abortSignal) =>
          lastOf(execute.call(tool, edited ? await parsed(tool, edited.input) : input, { ...context, abortSignal })),
        context.abortSignal,
      );
      if (result.status !== "done") throw new Error(refusalText(result));
      const note = editNote(result);
      if (note) notes.set(id, note);
      return result.value;
    },
    toModelOutput(call) {
      const { output = null } = call;
      const note = notes.get(call.toolCallId);
      if (note) return { type: "text", value: `${note}\nIt gave: ${JSON.stringify(output)}` };
      if (toModelOutput) return toModelOutput.call(tool, call);
      return typeof output === "string"
        ? { type: "text", value: output }
        : { type: "json", value: JSON.parse(JSON.stringify(output)) };
    },
  };
  return { ...tool, ...governed } as Tool;
}

interface Settings {
  model?: LanguageModel | undefined;
  tools?: ToolSet | undefined;
}

interface ApprovalEvent {
  toolCall: { toolName: string; toolCallId: string; input: unknown };
  messages: unknown;
  runtimeContext: unknown;
  toolsContext: unknown;
}

/** What the application's own `toolApproval`, or the tool's `needsApproval`, says. The SDK asks only one of ours. */
async function ownApproval(
  settings: Settings & { toolApproval?: unknown },
  event: ApprovalEvent,
): Promise<ToolApprovalStatus> {
  const { toolApproval, tools } = settings;
  if (typeof toolApproval === "function") return toolApproval(event);
  const {
    toolCall: { toolName, toolCallId, input },
    messages,
    runtimeContext,
    toolsContext,
  } = event;
  const member = (owner: unknown) =>
    owner && Object.hasOwn(owner, toolName) ? Reflect.get(owner, toolName) : undefined;
  const context = member(toolsContext);
  const own = member(toolApproval) ?? member(tools)?.needsApproval;
  const said =
    typeof own === "function"
      ? await own(input, { toolCallId, messages, runtimeContext, context, toolContext: context })
      : own;
  return said === true ? "user-approval" : said || undefined;
}

/**
 * Puts `model` and `tools` under a run, and adds the `toolApproval` that pauses a call for a person. Spread the result
 * into `generateText`, `streamText` or an agent. The SDK's approval response only wakes the call: it runs if the
 * question has been approved in Remit, and never twice.
 */
export function govern<Given extends Settings>(
  source: RunSource,
  settings: Given,
  options: GovernOptions = {},
): Omit<Given, "model" | "toolApproval"> &
  (Given extends { model: unknown } ? { model: LanguageModel } : unknown) & {
    toolApproval: (event: ApprovalEvent) => Promise<ToolApprovalStatus>;
  } {
  const open = lazyRun(source, "ai", options);
  const { model, tools } = settings;
  const governed = Object.entries(tools ?? {}).map(([name, tool]) => [
    name,
    governTool(name, tool as Tool, open, options),
  ]);
  const toolApproval = async (event: ApprovalEvent): Promise<ToolApprovalStatus> => {
    const own = await ownApproval(settings, event);
    const { toolName: tool, toolCallId: id, input } = event.toolCall;
    if ((typeof own === "object" ? own.type : own) === "denied" || !tools?.[tool]?.execute) return own;
    const pending = await questionFor(await open(), { tool, input, id });
    return pending ? { type: "user-approval", reason: `${pending.approvalId}: ${explain(pending.reasons)}` } : own;
  };
  return {
    ...settings,
    ...(model && { model: metered(model, open, options) }),
    ...(tools && { tools: Object.fromEntries(governed) }),
    toolApproval,
  } as ReturnType<typeof govern<Given>>;
}
