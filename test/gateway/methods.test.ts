// No method is a way round the contract.
import assert from "node:assert/strict";
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, makeSite, permissive, receiptsOf } from "../support/site.ts";
import { decisionOf, fixture, gatewaySite, rawClient, reference, textOf } from "./support/clients.ts";

const CARD = "4111 1111 1111 1111";
const TASKS = { extensions: { "io.modelcontextprotocol/tasks": {} }, elicitation: {} };
const codesIn = ({ error }) => error?.data?.codes;
const HI = { role: "assistant", model: "m", content: { type: "text", text: "Hi" } };

test("resources, prompts and completions that the contract does not allow are hidden and denied", async (t) => {
  const site = await gatewaySite(
    t,
    { one: fixture("legacy", { env: { FIXTURE_LOG: "heard.txt" } }) },
    { authority: { allowedTools: ["lookup"] } },
  );
  const raw = await rawClient(site);
  assert.deepEqual((await raw.request("resources/list")).result.resources, []);
  assert.deepEqual((await raw.request("prompts/list")).result.prompts, []);
  for (const [method, params] of [
    ["resources/read", { uri: "test://static-text" }],
    ["resources/subscribe", { uri: "test://static-text" }],
    ["prompts/get", { name: "test_simple_prompt" }],
    [
      "completion/complete",
      { ref: { type: "ref/prompt", name: "test_simple_prompt" }, argument: { name: "a", value: "" } },
    ],
  ]) {
    assert.deepEqual(codesIn(await raw.request(method, params)), ["TOOL_NOT_ALLOWED"]);
    assert.ok(!site.read("heard.txt").includes(`"${method}"`));
  }
});

test("a resource's URI is judged as a path or as an address", async (t) => {
  const config = { files: { deny: [".env"] }, authority: { allowedEgress: ["docs.example.com"] } };
  const site = await gatewaySite(t, { one: fixture() }, config, {
    "a.txt": "inside",
    ".env": "x",
    "../out.txt": "outside",
  });
  symlinkSync(join(site.root, "out.txt"), join(site.dir, "link.txt"));
  const raw = await rawClient(site);
  const read = (uri) => raw.request("resources/read", { uri });
  assert.equal((await read(`file://${site.dir}/a.txt`)).result.contents[0].text, "inside");
  for (const [uri, code] of [
    [`file://${site.dir}/%2eenv`, "PATH_DENIED"],
    [`FILE://${site.dir}/../out.txt`, "PATH_OUTSIDE_WORKSPACE"],
    [`file://${site.dir}/link.txt`, "PATH_OUTSIDE_WORKSPACE"],
    [`file://${site.home}/remit.db`, "REMIT_PROTECTED"],
    ["https://elsewhere.example/?q=notes", "EGRESS_NOT_ALLOWED"],
  ]) {
    assert.ok(codesIn(await read(uri))?.includes(code), uri);
  }
});

test("a prohibited data class is masked wherever a server can put it", async (t) => {
  const server = fixture("modern", { env: { FIXTURE_SAYS: `Card ${CARD}` } });
  const site = await gatewaySite(t, { one: server }, { context: { prohibitedDataClasses: ["payment-cards"] } });
  const raw = await rawClient(site, { modern: true, capabilities: TASKS, args: ["--run", "r"] });
  await raw.call("says", {}, { _meta: { progressToken: 1, "io.modelcontextprotocol/logLevel": "debug" } });
  await raw.request("resources/read", { uri: "test://static-text" });
  await raw.request("prompts/get", { name: "test_simple_prompt" });
  await raw.request("completion/complete", {
    ref: { type: "ref/prompt", name: "test_simple_prompt" },
    argument: { name: "a", value: "" },
  });

  const { taskId, resultType } = await raw.call("job");
  assert.equal(resultType, "task");
  const taskWhen = (status) =>
    eventually(async () => {
      const { result } = await raw.request("tasks/get", { taskId });
      return result.status === status && result;
    });
  const [key] = Object.keys((await taskWhen("input_required")).inputRequests);
  await raw.request("tasks/update", {
    taskId,
    inputResponses: { [key]: { action: "accept", content: { name: "Ada" } } },
  });
  assert.match(textOf((await taskWhen("completed")).result), /^Ada: Card /);

  assert.equal(raw.lines.filter((line) => line.includes("Card ")).length, 7);
  assert.doesNotMatch(raw.lines.join("\n"), /4111 1111/);
  const receipts = await receiptsOf(await (await site.open()).run("r"));
  const settled = receipts
    .filter(({ result }) => result.reason_codes.includes("DONE"))
    .map(({ resource }) => resource.id);
  assert.deepEqual(settled, [
    "says",
    "resources/read",
    "prompts/get",
    "completion/complete",
    "elicitation/create",
    "job",
  ]);
  assert.equal((await raw.request("tasks/get", { taskId: "someone else's" })).error.code, -32602);
});

test("a client that knows no tasks simply waits for a task's result", async (t) => {
  const answer = () => ({ action: "accept", content: { name: "Ada" } });
  const raw = await rawClient(await gatewaySite(t, { one: fixture("modern") }), {
    capabilities: { elicitation: {} },
    answer,
  });
  assert.equal(textOf(await raw.call("job")), "Ada: nothing");
});

test("cancelling a task cancels it at the server", async (t) => {
  const site = await gatewaySite(t, { one: fixture("modern", { env: { FIXTURE_LOG: "heard.txt" } }) });
  const raw = await rawClient(site, { modern: true, capabilities: TASKS });
  const { taskId } = await raw.call("job");
  await raw.request("tasks/cancel", { taskId });
  assert.equal((await raw.request("tasks/get", { taskId })).result.status, "cancelled");
  await eventually(() => site.read("heard.txt").includes("tasks/cancel"));
});

for (const generation of ["legacy", "modern"]) {
  test(`a ${generation} server's sampling spends the model budget, and stops when that is spent`, async (t) => {
    const site = await gatewaySite(
      t,
      { one: fixture(generation) },
      { execution: { budgets: { maxModelCalls: 1, maxTokens: 100 } } },
    );
    const raw = await rawClient(site, { capabilities: { sampling: {} }, answer: () => HI, args: ["--run", "r"] });
    assert.match(textOf(await raw.call("test_sampling")), /Hi/);
    assert.ok((await raw.heard("sampling/createMessage")).params.maxTokens < 100);
    assert.match((await raw.call("test_sampling", { again: true })).error.message, /maxModelCalls/);
    assert.equal(raw.messages.filter(({ method }) => method === "sampling/createMessage").length, 1);
    assert.equal((await (await (await site.open()).run("r")).summary()).spent.modelCalls, 1);
  });
}

test("a server's questions need no place in allowedTools, and a rule can refuse them", async (t) => {
  const config = {
    authority: { allowedTools: ["test_*"] },
    rules: [{ tool: "sampling/createMessage", then: "deny", reason: "No sampling" }],
  };
  const site = await gatewaySite(t, { one: fixture() }, config);
  const raw = await rawClient(site, {
    capabilities: { sampling: {}, elicitation: {} },
    answer: () => ({ action: "decline" }),
  });
  assert.match(textOf(await raw.call("test_elicitation")), /decline/);
  assert.match((await raw.call("test_sampling")).error.message, /No sampling/);
});

test("a server is given only the roots that the contract opens, and relative paths follow them", async (t) => {
  const tools = { read_text_file: { effect: "read", paths: ["path"] } };
  const site = await gatewaySite(
    t,
    { files: reference("filesystem", "sub") },
    { tools },
    { "sub/a.txt": "below", "a.txt": "above" },
  );
  const roots = ["file:///", `file://${site.home}`, "file:///etc", "https://example.com"].map((uri) => ({ uri }));
  const raw = await rawClient(site, { capabilities: { roots: {} }, answer: () => ({ roots }) });
  await eventually(() => raw.stderr.includes("Updated allowed directories"));
  assert.equal(textOf(await raw.call("list_allowed_directories")), `Allowed directories:\n${site.dir}`);
  assert.equal(textOf(await raw.call("read_text_file", { path: "a.txt" })), "above");
});

test("a server is sent the very path that was decided, wherever it would start from", async (t) => {
  const site = await gatewaySite(
    t,
    { one: fixture("legacy", { cwd: "sub" }) },
    { tools: { echo: { effect: "read", paths: ["path"] } }, files: { read: ["~"] } },
    { "sub/.keep": "" },
  );
  const raw = await rawClient(site);
  const sent = async (path) => JSON.parse(textOf(await raw.call("echo", { path, to: "a.txt" }))).params.arguments;
  assert.deepEqual(await sent("a.txt"), { path: join(site.dir, "sub/a.txt"), to: "a.txt" });
  assert.equal((await sent("~/a.txt")).path, join(site.root, "a.txt"));
  assert.equal((await sent(`file://${site.dir}/a?/../../../b`)).path, `file://${site.dir}/a`);
});

test("a call of several rounds is approved and counted once, and its state cannot be replayed or moved to another call", async (t) => {
  const site = await gatewaySite(
    t,
    { one: fixture("modern") },
    { tools: { order_when_told: { effect: "irreversible" } } },
  );
  const raw = await rawClient(site, { modern: true, capabilities: { elicitation: {} }, args: ["--hold", "0"] });
  const order = (more, args = { asks: true }) => raw.call("order_when_told", args, more);
  await site.cli(["approve", decisionOf(await order()).approvalId]);
  const { requestState } = await order();
  const answers = { requestState, inputResponses: { sure: { action: "accept", content: { sure: true } } } };
  assert.equal((await order(answers, { asks: true, more: 1000 })).error.code, -32602);
  assert.equal(textOf(await order(answers)), "Ordered");
  assert.equal((await order(answers)).error.code, -32602);
  assert.equal(site.read("orders.txt"), '{"asks":true}\n');
});

test("a client that starts a call afresh in place of answering its question is not left waiting", async (t) => {
  const site = await gatewaySite(
    t,
    { one: fixture("modern") },
    { tools: { order_when_told: { effect: "reversible" } } },
  );
  const raw = await rawClient(site, { modern: true, capabilities: { elicitation: {} } });
  const [first, second] = [
    await raw.call("order_when_told", { asks: true }),
    await raw.call("order_when_told", { asks: true }),
  ];
  assert.deepEqual([first.resultType, second.resultType], ["input_required", "input_required"]);
  assert.equal(existsSync(join(site.dir, "orders.txt")), false);
});

test("Remit's own tools are offered only when the contract names them", async (t) => {
  const config = (allowedTools) => permissive({ authority: { allowedTools } });
  assert.deepEqual(await (await rawClient(await makeSite(t, { "remit.yaml": config(["*"]) }))).names(), []);
  const raw = await rawClient(await makeSite(t, { "remit.yaml": config(["*", "repository.read"]), "a.txt": "hello" }));
  assert.deepEqual(await raw.names(), ["repository.read"]);
  assert.match(textOf(await raw.call("repository.read", { path: "a.txt" })), /hello/);
  assert.equal((await raw.call("repository.write", { path: "b.txt", content: "x" })).isError, true);
});

test("a client's references go on the call's receipt, and none can pass for Remit's own", async (t) => {
  const site = await gatewaySite(t, { one: fixture() });
  const raw = await rawClient(site, { args: ["--run", "r"] });
  const call = (refs) => raw.call("echo", {}, { _meta: { "remit/protocolRefs": refs } });
  assert.doesNotMatch(textOf(await call({ a2a_task_id: "task-7" })), /task-7/);
  assert.equal((await receiptsOf(await (await site.open()).run("r"))).at(-1).protocol_refs.a2a_task_id, "task-7");
  assert.deepEqual(decisionOf(await call({ remit_mode: "observe" })).codes, ["INVALID_ARGUMENTS"]);
});
