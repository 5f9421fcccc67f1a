// What each adapter adds to one turn of its framework, and the critic, memory and the sandbox.
import { fakeModel } from "@langchain/core/testing";
import { Agent, tool as agentTool, run as runAgent, setTracingDisabled } from "@openai/agents";
import { assistantMessage, functionCall, ScriptedModel } from "@openai/agents/testing";
import { generateText, isStepCount, tool } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { AIMessage, createAgent, tool as langchainTool } from "langchain";
import { governed, openRemit } from "remit-runtime";
import { govern as governAi } from "remit-runtime/ai";
import { govern as governClaude } from "remit-runtime/claude-agent-sdk";
import { govern as governLangchain } from "remit-runtime/langchain";
import { govern as governAgent } from "remit-runtime/openai-agents";
import { z } from "zod";
import { race, row, scratch, time } from "../measure.ts";

setTracingDisabled(true);

async function startRun({ execution, ...more } = {}) {
  const contract = {
    intent: { riskClass: "reversible-change" },
    context: { memoryScopes: ["project"] },
    authority: { allowedTools: ["*"], writePolicy: "reversible" },
    execution: { budgets: { maxTokens: 1e11 }, ...execution },
  };
  const config = { workspace: scratch(), contract, tools: { look: { effect: "read" } }, ...more };
  return (await openRemit({ config, home: scratch() })).startRun();
}

let made = 0;
let ran = 0;
const schema = z.object({ n: z.number() });
const look = async ({ n }) => `found ${n + ran++}`;

/** Each is a model call that asks for one tool call, that call, and a model call that ends the turn. */
const TURNS = {
  ai(run) {
    const usage = { inputTokens: { total: 100 }, outputTokens: { total: 10 } };
    const reply = (unified, part) => ({ content: [part], finishReason: { unified }, usage, warnings: [] });
    const call = { type: "tool-call", toolCallId: `c${++made}`, toolName: "look", input: `{"n":${made}}` };
    const model = new MockLanguageModelV4({
      doGenerate: [reply("tool-calls", call), reply("stop", { type: "text", text: "ok" })],
    });
    const settings = { model, tools: { look: tool({ inputSchema: schema, execute: look }) } };
    return generateText({ ...(run ? governAi(run, settings) : settings), prompt: "go", stopWhen: isStepCount(2) });
  },
  "openai-agents"(run) {
    const model = new ScriptedModel([
      [functionCall("look", { n: ++made }, { callId: `c${made}` })],
      [assistantMessage("ok")],
    ]);
    const tools = [agentTool({ name: "look", description: "", parameters: schema, execute: look })];
    const agent = new Agent({ name: "a", model, tools });
    return runAgent(run ? governAgent(run, agent) : agent, "go");
  },
  langchain(run) {
    const model = fakeModel()
      .respondWithTools([{ name: "look", args: { n: ++made }, id: `c${made}` }])
      .respond(new AIMessage("ok"));
    const tools = [langchainTool(look, { name: "look", description: "", schema })];
    return createAgent({ model, tools, middleware: run ? [governLangchain(run)] : [] }).invoke({ messages: "go" });
  },
  // Claude Code is not part of this install, so a stand-in sends the adapter the same events and messages.
  async "claude-agent-sdk"(run) {
    async function* query({ options }) {
      const call = { session_id: "s", tool_name: "look", tool_input: { n: ++made }, tool_use_id: `c${made}` };
      const fire = (name, more) => options?.hooks[name][0].hooks[0]({ hook_event_name: name, ...call, ...more });
      const answer = (id) => ({ type: "assistant", message: { id, usage: { input_tokens: 100, output_tokens: 10 } } });
      yield answer("a");
      if ((await fire("PreToolUse"))?.hookSpecificOutput) return;
      await fire("PostToolUse", { tool_response: await look(call.tool_input) });
      await fire("PostToolBatch", { tool_input: undefined });
      yield answer("b");
    }
    await Array.fromAsync((run ? governClaude(run, query) : query)({ prompt: "go" }));
  },
  "plain function": (run) => (run ? governed(run, "look", look) : look)({ n: ++made }),
};

const repeat = (work) => async (count) => {
  for (let done = 0; done < count; done++) await work();
};

for (const [name, turn] of Object.entries(TURNS)) {
  const run = await startRun();
  const { bare, under } = await race({ bare: repeat(() => turn()), under: repeat(() => turn(run)) }, 60);
  if (ran !== made) throw new Error(`${name}: ${made - ran} calls did not run`);
  const work = name === "plain function" ? "added to a call" : "added to 1 tool and 2 model calls";
  row({ work: `${name}: ${work}`, ours: time(under - bare), against: `without Remit: ${time(bare)}` });
}

const watched = await startRun({
  execution: { stoppingConditions: ["Failing"] },
  checks: { Failing: { when: 'calls.exists(c, c.status == "failed")' } },
});
for (const calls of [100, 3000]) {
  const call = () => watched.call({ tool: "look", args: { n: ++made } }, look);
  while ((await watched.summary()).spent.toolCalls < calls) await repeat(call)(100);
  row({
    work: `A read under a stopping condition, after ${calls} calls`,
    ours: time((await race({ call: repeat(call) }, 10)).call),
  });
}

const run = await startRun();
for (let from = 0; from < 5000; from += 50) {
  const texts = Array.from(
    { length: 50 },
    (_, at) => `Service ${from + at} is owned by team ${at} and listens on port ${from}`,
  );
  await Promise.all(texts.map((text) => run.call({ tool: "memory.propose", args: { text } })));
}
const recall = () => run.call({ tool: "memory.recall", args: { query: `who owns service ${++made % 5000}` } });
row({ work: "memory.recall among 5,000 memories", ours: time((await race({ recall: repeat(recall) }, 10)).recall) });

const sandboxed = async () => {
  const { status, error } = await run.call({ tool: "sandbox.test", args: { command: `true ${++made}` } });
  if (status !== "done") throw new Error(error);
};
row({ work: "sandbox.test, a command that does nothing", ours: time((await race({ sandboxed }, 1, 3)).sandboxed) });
