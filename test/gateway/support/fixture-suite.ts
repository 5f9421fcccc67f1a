// The tools, prompts and resources that the MCP conformance suite calls by name.
import { existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const text = (words) => ({ type: "text", text: words });
export const said = (value) => ({ content: [text(typeof value === "string" ? value : JSON.stringify(value))] });
const data = Buffer.from("not really a picture or a sound").toString("base64");
const image = { type: "image", data, mimeType: "image/png" };
const embedded = (uri) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text: "Embedded" } });
const gives = (...content) => ({ run: () => ({ content }) });

export const form = (properties, message = "Please say") => ({
  method: "elicitation/create",
  params: { message, requestedSchema: { type: "object", properties } },
});
const field = (name) => form({ [name]: { type: "string" } });
const sampling = {
  method: "sampling/createMessage",
  params: { messages: [{ role: "user", content: text("Say hello") }], maxTokens: 100 },
};
const roots = { method: "roots/list", params: {} };
const asks = (requests, state) => ({ run: async (_, { ask }) => said(await ask(requests, state)) });

const inSteps = (step) => ({
  async run(_, context) {
    for (const done of [0, 50, 100]) {
      step(context, done);
      await sleep(10);
    }
    return said("Done");
  },
});
const logs = inSteps(({ log }, done) => log(`Step ${done}`));

const changes = (kind) => ({
  run(_, { announce }) {
    announce(`notifications/${kind}/list_changed`);
    return said("Changed");
  },
});

const options = ["option1", "option2", "option3"];
const titled = ["value1", "value2", "value3"].map((value) => ({ const: value, title: value.toUpperCase() }));

export const suiteTools = {
  test_simple_text: gives(text("Plain text")),
  test_image_content: gives(image),
  test_audio_content: gives({ type: "audio", data, mimeType: "audio/wav" }),
  test_embedded_resource: gives(embedded("test://embedded")),
  test_multiple_content_types: gives(text("Several"), image, embedded("test://mixed")),
  test_error_handling: { run: () => ({ ...said("It failed on purpose"), isError: true }) },
  test_tool_with_logging: logs,
  test_logging_tool: logs,
  test_tool_with_progress: inSteps(({ progress }, done) => progress({ progress: done, total: 100 })),
  test_sampling: asks({ answer: sampling }),
  test_elicitation: asks({ answer: form({ username: { type: "string" }, email: { type: "string" } }) }),
  test_streaming_elicitation: asks({ answer: field("name") }),
  test_elicitation_sep1034_defaults: asks({
    answer: form({
      name: { type: "string", default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
      verified: { type: "boolean", default: true },
    }),
  }),
  test_elicitation_sep1330_enums: asks({
    answer: form({
      untitledSingle: { type: "string", enum: options },
      titledSingle: { type: "string", oneOf: titled },
      legacyEnum: { type: "string", enum: ["opt1", "opt2", "opt3"], enumNames: ["One", "Two", "Three"] },
      untitledMulti: { type: "array", items: { type: "string", enum: options } },
      titledMulti: { type: "array", items: { anyOf: titled } },
    }),
  }),
  test_missing_capability: {
    run(_, { capabilities, fail }) {
      if (!capabilities.sampling) throw fail(-32021, "It needs sampling", { requiredCapabilities: { sampling: {} } });
      return said("It has sampling");
    },
  },
  test_trigger_tool_change: changes("tools"),
  test_trigger_prompt_change: changes("prompts"),
  test_custom_header: {
    inputSchema: { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } },
    run: (args) => said(args),
  },
  test_input_required_result_elicitation: asks({ user_name: field("name") }),
  test_input_required_result_sampling: asks({ capital_question: sampling }),
  test_input_required_result_list_roots: asks({ client_roots: roots }),
  test_input_required_result_tampered_state: asks({ confirm: field("ok") }, "kept"),
  test_input_required_result_multiple_inputs: asks(
    { user_name: field("name"), greeting: sampling, client_roots: roots },
    "kept",
  ),
  test_input_required_result_request_state: {
    async run(_, { ask, params }) {
      await ask({ confirm: field("ok") }, "kept");
      return said(params.requestState === "kept" ? "state-ok" : "the state was lost");
    },
  },
  test_input_required_result_multi_round: {
    async run(_, { ask, params }) {
      if (params.requestState !== "second") await ask({ step1: field("name") }, "first");
      return said(await ask({ step2: field("color") }, "second"));
    },
  },
  test_input_required_result_capabilities: {
    run: async (_, { ask, capabilities }) =>
      said(
        await ask({
          ...(capabilities.sampling && { sampling }),
          ...(capabilities.elicitation && { form: field("name") }),
        }),
      ),
  },
};

const prompt = (...contents) => ({ messages: contents.map((content) => ({ role: "user", content })) });

export const prompts = {
  test_simple_prompt: { run: () => prompt(text(process.env.FIXTURE_SAYS ?? "A simple prompt")) },
  test_prompt_with_arguments: {
    arguments: [{ name: "arg1" }, { name: "arg2" }],
    run: ({ arg1, arg2 }) => prompt(text(`${arg1} and ${arg2}`)),
  },
  test_prompt_with_embedded_resource: { run: ({ resourceUri }) => prompt(embedded(resourceUri), text("Read it")) },
  test_prompt_with_image: { run: () => prompt(image, text("Look at it")) },
  test_input_required_result_prompt: {
    run: async (_, { ask }) => prompt(text(JSON.stringify(await ask({ user_context: field("context") })))),
  },
};

export const resources = {
  "test://static-text": { mimeType: "text/plain", text: process.env.FIXTURE_SAYS ?? "Static text" },
  "test://static-binary": { mimeType: "image/png", blob: data },
  "test://watched-resource": { text: "Watched" },
};

export const templates = {
  "test://template/{id}/data": (uri) => ({
    mimeType: "application/json",
    text: JSON.stringify({ id: uri.split("/")[3] }),
  }),
  "file:///{path}": (uri) => existsSync(new URL(uri)) && { text: readFileSync(new URL(uri), "utf8") },
};
