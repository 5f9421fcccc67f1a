// Starts or resumes a run of the built-in agent, with the config's MCP servers.
import { noConfig } from "../../config/file.ts";
import { RemitError } from "../../formats/errors.ts";
import type { Remit } from "../../runtime/remit.ts";
import type { Run } from "../../runtime/run.ts";
import { readDocs } from "../../runtime/run-doc.ts";
import { openToolbox } from "../mcp/toolbox.ts";
import { type AgentOptions, type AgentResult, hasEnded, runAgent } from "./loop.ts";
import { plannerFor } from "./providers.ts";
import type { AgentTool } from "./toolbox.ts";

export interface StartOptions extends Omit<AgentOptions, "planner" | "tools"> {
  runId?: string | undefined;
  /** Default: the config's `agent.model` and `agent.baseUrl`. */
  model?: string | undefined;
  baseUrl?: string | undefined;
  onStart(run: Run): void;
}

export async function startAgent(
  remit: Remit,
  { runId, model, baseUrl, onStart, ...options }: StartOptions,
): Promise<AgentResult> {
  const policy = await remit.core.policy();
  if (!policy) throw noConfig();
  const { agent = {} } = policy.document;
  // The config's address is for the config's provider, and must not be sent another provider's key.
  const sameProvider = !model || !agent.model || model.split(":")[0] === agent.model.split(":")[0];
  const planner = await plannerFor(model ?? agent.model, baseUrl ?? (sameProvider ? agent.baseUrl : undefined));
  const [known] = runId === undefined ? [] : await readDocs(remit.core.store, "id = ?", runId);
  if (known && known.door !== "agent")
    throw new RemitError("CONFLICT", `run ${runId} was not started by \`remit run\``, { hint: "name a new run" });
  const run = await remit.startRun({ runId, objective: options.words, door: "agent", provisioning: true });
  onStart(run);
  const servers = hasEnded(run) ? undefined : await openToolbox(run);
  try {
    await run.ready();
    const call: AgentTool["call"] = servers && ((within, call, callOptions) => servers.call(call, callOptions, within));
    const tools = ((await servers?.tools(run)) ?? []).map((tool) => ({ ...tool, call }) as AgentTool);
    return await runAgent(run, { ...options, planner, tools });
  } finally {
    await servers?.close();
  }
}
