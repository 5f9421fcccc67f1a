// `agent.delegate`: a part of the work goes to a child run with a conversation of its own.
import type { PartialContract } from "../../config/sections/contract.ts";
import type { Contract } from "../../formats/contract.ts";
import { RemitError } from "../../formats/errors.ts";
import type { JsonObject } from "../../formats/json.ts";
import { sha256Hex } from "../../ledger/hash.ts";
import { delegateTool } from "../../runtime/model/delegate-tool.ts";
import type { Run } from "../../runtime/run.ts";
import { type ToolContext, ToolError } from "../../runtime/types.ts";
import type { AgentTool } from "./toolbox.ts";

export type Work = (child: Run, signal: AbortSignal) => Promise<{ contract: Contract; answer: string }>;

const ENDED = "The helper's run is";

/** `nameOf` gives the contract's name for a tool as the model knows it. */
export function delegation(work: Work, nameOf: (tool: string) => string): AgentTool {
  const { name, description, inputSchema } = delegateTool;
  const call: AgentTool["call"] = async (run, proposed, options) => {
    // The same call after a crash finds the same child.
    const runId = `run-${sha256Hex(`${run.seat.frame.doc.line}\n${proposed.callId}`).slice(0, 16)}`;
    let outage: unknown;
    const delegate = async ({ objective, tools, writePolicy, ...budgets }: JsonObject, { signal }: ToolContext) => {
      const authority = { allowedTools: (tools as string[] | undefined)?.map(nameOf), writePolicy };
      const child = await run.child({ intent: { objective }, authority, execution: { budgets } } as PartialContract, {
        runId,
      });
      const { contract, answer } = await work(child, signal).catch((error) => {
        if (error instanceof RemitError && error.code === "UNAVAILABLE") outage = error;
        throw error;
      });
      const { state } = contract.execution;
      const summary = { runId, state, answer, uncertain: contract.evidence.unresolvedUncertainty };
      if (state !== "completed") throw new ToolError(`${ENDED} ${state}: ${JSON.stringify(summary)}`);
      return summary;
    };
    // An attempt that was interrupted is stored as failed, and left its child open: a further one goes on with it.
    for (let attempt = 1; ; attempt++) {
      const callId = attempt === 1 ? proposed.callId : `${proposed.callId}#${attempt}`;
      const result = await run.call({ ...proposed, callId }, delegate, { ...options, inputSchema });
      if (outage) throw outage;
      const stored = result.reasons.some(({ code }) => code === "STORED_RESULT");
      if (!stored || result.status !== "failed" || result.error.startsWith(ENDED)) return result;
    }
  };
  return { name, description, inputSchema, call };
}
