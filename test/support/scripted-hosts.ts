// A scripted model behind Anthropic's and Gemini's HTTP interfaces, for driving real coding agents on loopback.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

function anthropicReply(step, turn) {
  const block = step
    ? { type: "tool_use", id: `toolu_${turn}`, name: step.name, input: {} }
    : { type: "text", text: "" };
  const delta = step
    ? { type: "input_json_delta", partial_json: JSON.stringify(step.args) }
    : { type: "text_delta", text: "Done." };
  const usage = { input_tokens: 1, output_tokens: 1 };
  const events = [
    {
      type: "message_start",
      message: { id: `msg_${turn}`, type: "message", role: "assistant", model: "scripted", content: [], usage },
    },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: step ? "tool_use" : "end_turn" }, usage },
    { type: "message_stop" },
  ];
  return events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
}

function geminiReply(step) {
  const content = { role: "model", parts: [step ? { functionCall: step } : { text: "Done." }] };
  return `data: ${JSON.stringify({ candidates: [{ content, finishReason: "STOP" }] })}\n\n`;
}

/** Calls one tool, `{ name, args }`, each turn. `results` fills with what the model is told of each call, as JSON. */
export async function scriptedModel(steps) {
  const results = [];
  let turn = 0;
  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => ({}));
    if (!body.tools?.length || !/\/messages(?:\?|$)|streamGenerateContent/.test(request.url))
      return response.writeHead(404).end("{}");
    const parts = (body.messages ?? body.contents).flatMap((message) => message.content ?? message.parts);
    const result = parts.findLast((part) => part.type === "tool_result" || part.functionResponse);
    if (turn > 0) results.push(JSON.stringify(result));
    const step = steps[turn++];
    response
      .writeHead(200, { "content-type": "text/event-stream" })
      .end(body.messages ? anthropicReply(step, turn) : geminiReply(step));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    results,
    close: () => server.close().closeAllConnections(),
  };
}
