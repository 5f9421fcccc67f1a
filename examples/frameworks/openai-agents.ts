// The OpenAI Agents SDK, with its own scripted model. Put a model's name in its place.
import { Agent, run, setTracingDisabled, tool } from "@openai/agents";
import { assistantMessage, functionCall, ScriptedModel } from "@openai/agents/testing";
import { govern } from "remit-runtime/openai-agents";
import { z } from "zod";
import { approveAll, refund, remit } from "./shop.ts";

setTracingDisabled(true);
const model = new ScriptedModel([
  [functionCall("refund", { cents: 500 }, { callId: "1" })],
  [assistantMessage("Done.")],
]);
const tools = [
  tool({ name: "refund", description: "Refunds", parameters: z.object({ cents: z.number() }), execute: refund }),
];

const agent = govern(remit, new Agent({ name: "Shop", model, tools }), { runId: "chat-1" });

const { state, interruptions } = await run(agent, "I want my money back");
for (const interruption of interruptions) {
  console.log("paused");
  state.approve(interruption);
}

await approveAll();
console.log((await run(agent, state)).finalOutput);
await remit.close();
