// A scripted model on loopback that speaks each provider's streaming wire format.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** A turn of the model: `text`, `calls` as [name, arguments], and `usage` as [input, output]; or an HTTP `status`. `events` alters its stream. */
export const says = (text, more = {}) => ({ text, ...more });
export const calls = (name, args, more = {}) => ({ calls: [[name, args]], ...more });

const argumentText = (args) => (typeof args === "string" ? args : JSON.stringify(args));

const FORMATS = {
  "/messages": ({ text, calls, usage, id }, { model }) => [
    {
      type: "message_start",
      message: {
        id,
        type: "message",
        role: "assistant",
        model,
        content: [],
        usage: { input_tokens: usage[0], output_tokens: 1 },
      },
    },
    ...[
      ...(text
        ? [
            [
              { type: "text", text: "" },
              { type: "text_delta", text },
            ],
          ]
        : []),
      ...calls.map(([name, args, id]) => [
        { type: "tool_use", id, name, input: {} },
        { type: "input_json_delta", partial_json: argumentText(args) },
      ]),
    ].flatMap(([content_block, delta], index) => [
      { type: "content_block_start", index, content_block },
      { type: "content_block_delta", index, delta },
      { type: "content_block_stop", index },
    ]),
    {
      type: "message_delta",
      delta: { stop_reason: calls.length ? "tool_use" : "end_turn" },
      usage: { output_tokens: usage[1] },
    },
    { type: "message_stop" },
  ],
  "/chat/completions": ({ text, calls, usage, id }) => {
    const tool_calls = calls.map(([name, args, id], index) => ({
      index,
      id,
      type: "function",
      function: { name, arguments: argumentText(args) },
    }));
    return [
      { id, choices: [{ index: 0, delta: { role: "assistant", content: text, tool_calls } }] },
      { id, choices: [{ index: 0, delta: {}, finish_reason: calls.length ? "tool_calls" : "stop" }] },
      {
        id,
        choices: [],
        usage: { prompt_tokens: usage[0], completion_tokens: usage[1], total_tokens: usage[0] + usage[1] },
      },
    ];
  },
  "/responses": ({ text, calls, usage, id }, { model }) => [
    { type: "response.created", response: { id, created_at: 1, model } },
    ...(text
      ? [
          { type: "response.output_item.added", output_index: 0, item: { type: "message", id } },
          { type: "response.output_text.delta", output_index: 0, item_id: id, delta: text },
          { type: "response.output_item.done", output_index: 0, item: { type: "message", id } },
        ]
      : []),
    ...calls.flatMap(([name, args, id], index) => {
      const item = { type: "function_call", id: `fc_${id}`, call_id: id, name, arguments: argumentText(args) };
      return [
        { type: "response.output_item.added", output_index: index + 1, item: { ...item, arguments: "" } },
        { type: "response.output_item.done", output_index: index + 1, item: { ...item, status: "completed" } },
      ];
    }),
    { type: "response.completed", response: { usage: { input_tokens: usage[0], output_tokens: usage[1] } } },
  ],
  ":streamGenerateContent": ({ text, calls, usage }) => {
    const parts = [...(text ? [{ text }] : []), ...calls.map(([name, args]) => ({ functionCall: { name, args } }))];
    const usageMetadata = { promptTokenCount: usage[0], candidatesTokenCount: usage[1] };
    return [{ candidates: [{ content: { role: "model", parts }, finishReason: "STOP" }], usageMetadata }];
  },
};

/** `script` is a list of turns, or a function of the request's body and number. `requests` holds the bodies. */
export async function startModel(script) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const path = request.url.split("?")[0];
    const format = Object.entries(FORMATS).find(([end]) => path.endsWith(end))?.[1];
    if (!format) return response.writeHead(404).end();
    const body = await json(request);
    const number = requests.push(body);
    const turn = (await (Array.isArray(script) ? script[number - 1] : script(body, number))) ?? {
      status: 400,
      error: "off script",
    };
    if (turn.status) {
      response.writeHead(turn.status, { "content-type": "application/json", ...turn.headers });
      return response.end(
        JSON.stringify({ type: "error", error: { type: "error", message: turn.error ?? "refused" } }),
      );
    }
    const identified = (turn.calls ?? []).map(([name, args], index) => [name, args, `toolu_${number}_${index}`]);
    const events = format({ usage: [100, 20], ...turn, calls: identified, id: `msg_${number}` }, body);
    if (path.endsWith("/completions") && !body.stream) {
      const [first, last, { id, usage }] = events;
      const choices = [{ ...last.choices[0], message: first.choices[0].delta }];
      return response
        .writeHead(200, { "content-type": "application/json" })
        .end(JSON.stringify({ id, choices, usage }));
    }
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of turn.events?.(events) ?? events)
      response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${server.address().port}`, requests, close };
}
