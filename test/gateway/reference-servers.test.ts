// The reference servers, asked the same things directly and through the gateway.
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import * as v1 from "@modelcontextprotocol/sdk/types.js";
import { connect, gatewaySite, reference } from "./support/clients.ts";

const call =
  (name, args = {}) =>
  (client) =>
    client.callTool({ name, arguments: args });
const lists = ["listTools", "listPrompts", "listResources", "listResourceTemplates"].map(
  (method) => (client) => client[method](),
);
const about = (client) => [client.getServerVersion(), client.getInstructions()];
const ada = { name: "Ada", entityType: "person", observations: ["counts ☃"] };

const SCRIPTS = {
  everything: () => [
    about,
    ...lists,
    call("echo", { message: "héllo 😀" }),
    call("get-sum", { a: 1.5, b: 2 }),
    call("get-tiny-image"),
    call("get-annotated-message", { messageType: "error", includeImage: true }),
    call("get-structured-content", { location: "Chicago" }),
    call("get-resource-links", { count: 2 }),
    call("trigger-long-running-operation", { duration: 0.02, steps: 2 }),
    call("trigger-sampling-request", { prompt: "Hello", maxTokens: 50 }),
    call("trigger-elicitation-request"),
    (client) => client.getPrompt({ name: "args-prompt", arguments: { city: "Oslo" } }),
    (client) => client.getPrompt({ name: "no-such-prompt" }),
    async (client) => client.readResource({ uri: (await client.listResources()).resources[0].uri }),
    (client) => client.readResource({ uri: "demo://no-such-resource" }),
    (client) =>
      client.complete({
        ref: { type: "ref/prompt", name: "completable-prompt" },
        argument: { name: "department", value: "E" },
      }),
  ],
  filesystem: ({ dir }) => [
    about,
    lists[0],
    call("create_directory", { path: "made" }),
    call("write_file", { path: "made/a.txt", content: "one\ntwo ☃\n" }),
    call("edit_file", { path: join(dir, "made/a.txt"), edits: [{ oldText: "two", newText: "three" }] }),
    call("move_file", { source: "made/a.txt", destination: "made/b.txt" }),
    call("read_text_file", { path: "made/b.txt", head: 1 }),
    call("read_multiple_files", { paths: ["made/b.txt", "made/none.txt"] }),
    call("read_media_file", { path: "made/b.txt" }),
    call("read_text_file", { path: "missing.txt" }),
    call("directory_tree", { path: "made" }),
    call("search_files", { path: "made", pattern: "**/*.txt" }),
    call("list_allowed_directories"),
  ],
  memory: () => [
    about,
    lists[0],
    call("create_entities", { entities: [ada, { ...ada, name: "Bob" }] }),
    call("create_relations", { relations: [{ from: "Ada", to: "Bob", relationType: "knows" }] }),
    call("add_observations", { observations: [{ entityName: "Nobody", contents: ["x"] }] }),
    call("search_nodes", { query: "ada" }),
    call("delete_entities", { entityNames: ["Bob"] }),
    call("read_graph"),
  ],
};

function answering(sdk) {
  return (client) => {
    const on = (schema, method, answer) => client.setRequestHandler(sdk === "v1" ? schema : method, answer);
    on(v1.ElicitRequestSchema, "elicitation/create", () => ({ action: "decline" }));
    on(v1.CreateMessageRequestSchema, "sampling/createMessage", ({ params }) => ({
      role: "assistant",
      model: "scripted",
      content: { type: "text", text: JSON.stringify(params) },
    }));
  };
}

for (const sdk of ["v1", "v2"]) {
  for (const [name, script] of Object.entries(SCRIPTS)) {
    test(`server-${name} answers SDK ${sdk} the same through the gateway as directly`, async (t) => {
      const server = reference(name, ...(name === "filesystem" ? ["."] : []));
      const tools = { "*": { effect: "reversible", paths: ["path", "paths", "source", "destination"] } };
      const site = await gatewaySite(t, {});
      server.env = { MEMORY_FILE_PATH: join(site.dir, "made.jsonl") };
      site.write("remit.yaml", { ...JSON.parse(site.read("remit.yaml")), servers: { server }, tools });
      const transcript = async (direct) => {
        const client = await connect(t, site, {
          sdk,
          direct,
          capabilities: { sampling: {}, elicitation: {} },
          prepare: answering(sdk),
        });
        const answers = [];
        for (const step of script(site))
          answers.push(await Promise.try(step, client).catch(({ code, message }) => ({ code, message })));
        await client.close();
        for (const made of ["made", "made.jsonl"]) rmSync(join(site.dir, made), { recursive: true, force: true });
        return answers;
      };
      const direct = await transcript(server);
      assert.ok(direct.filter((answer) => answer.content && !answer.isError).length >= 5);
      assert.deepEqual(await transcript(undefined), direct);
    });
  }
}

test("a legacy task of server-everything runs to its result, for a client that takes tasks and for a modern one that does not", async (t) => {
  const site = await gatewaySite(t, { server: reference("everything") });
  const client = await connect(t, site, { capabilities: { tasks: { list: {}, cancel: {} } } });
  await client.listTools();
  const stream = client.experimental.tasks.callToolStream({
    name: "simulate-research-query",
    arguments: { topic: "tides" },
  });
  const modern = await connect(t, site, { sdk: "modern" });
  const [messages, waited] = await Promise.all([
    Array.fromAsync(stream),
    modern.callTool({ name: "simulate-research-query", arguments: { topic: "winds" } }),
  ]);
  assert.match(waited.content[0].text, /Research Report: winds/);
  assert.deepEqual([messages[0].type, messages.at(-1).type], ["taskCreated", "result"]);
  assert.match(messages.at(-1).result.content[0].text, /Research Report: tides/);
  assert.equal((await client.experimental.tasks.listTasks()).tasks[0].status, "completed");
});
