// LangChain, with its own fake model. Put a provider's model in its place.
import { fakeModel } from "@langchain/core/testing";
import { Command, MemorySaver } from "@langchain/langgraph";
import { AIMessage, createAgent, tool } from "langchain";
import { govern } from "remit-runtime/langchain";
import { z } from "zod";
import { approveAll, refund, remit } from "./shop.ts";

const model = fakeModel()
  .respondWithTools([{ name: "refund", args: { cents: 500 }, id: "1" }])
  .respond(new AIMessage("Done."));
const tools = [tool(refund, { name: "refund", description: "Refunds", schema: z.object({ cents: z.number() }) })];

const agent = createAgent({ model, tools, middleware: [govern(remit)], checkpointer: new MemorySaver() });

const thread = { configurable: { thread_id: "chat-1" } };
const paused = await agent.invoke({ messages: [{ role: "user", content: "I want my money back" }] }, thread);
if (paused.__interrupt__) console.log("paused");

await approveAll();
console.log((await agent.invoke(new Command({ resume: true }), thread)).messages.at(-1)?.content);
await remit.close();
