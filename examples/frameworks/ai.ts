// The AI SDK, with its own mock model. Put a provider's model in its place.
import { generateText, type ModelMessage, tool } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { govern } from "remit-runtime/ai";
import { z } from "zod";
import { approveAll, refund, remit } from "./shop.ts";

const usage = {
  inputTokens: { total: 50, noCache: 50, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 10, text: 10, reasoning: 0 },
};
const call = { type: "tool-call", toolCallId: "1", toolName: "refund", input: '{"cents":500}' } as const;
const model = new MockLanguageModelV4({
  doGenerate: [
    { content: [call], finishReason: { unified: "tool-calls", raw: "" }, usage, warnings: [] },
    { content: [{ type: "text", text: "Done." }], finishReason: { unified: "stop", raw: "" }, usage, warnings: [] },
  ],
});
const tools = { refund: tool({ inputSchema: z.object({ cents: z.number() }), execute: refund }) };

const settings = govern(remit, { model, tools }, { runId: "chat-1" });

const messages: ModelMessage[] = [{ role: "user", content: "I want my money back" }];
const paused = await generateText({ ...settings, messages });
messages.push(...paused.responseMessages);
for (const part of paused.content) {
  if (part.type !== "tool-approval-request") continue;
  console.log("paused");
  messages.push({
    role: "tool",
    content: [{ type: "tool-approval-response", approvalId: part.approvalId, approved: true }],
  });
}

await approveAll();
console.log((await generateText({ ...settings, messages })).text);
await remit.close();
