// The Claude Agent SDK has no mock model: install it, and set ANTHROPIC_API_KEY.
import { createSdkMcpServer, query, tool } from "@anthropic-ai/claude-agent-sdk";
import { govern } from "remit-runtime/claude-agent-sdk";
import { z } from "zod";
import { approveAll, refund, remit } from "./shop.ts";

const refundTool = tool("refund", "Refunds", { cents: z.number() }, async (args) => ({
  content: [{ type: "text", text: await refund(args) }],
}));

const ask = govern(remit, query, { runId: "chat-1" });

async function turn(prompt: string, resume?: string) {
  const mcpServers = { shop: createSdkMcpServer({ name: "shop", tools: [refundTool] }) };
  const options = { mcpServers, tools: [], allowedTools: ["mcp__shop__refund"], resume };
  const result = (await Array.fromAsync(ask({ prompt, options }))).findLast((message) => message.type === "result");
  if (result?.subtype !== "success") throw new Error(`the query ended with ${result?.subtype}`);
  console.log(result.deferred_tool_use ? "paused" : result.result);
  return result.session_id;
}

const session = await turn("Refund 500 cents");
await approveAll();
await turn("", session);
await remit.close();
