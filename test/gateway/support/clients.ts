// Clients for the gateway's tests: the official ones of both SDK versions, and a raw one that sends what they never would.
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Client as ClientV2, StreamableHTTPClientTransport as HttpV2 } from "@modelcontextprotocol/client";
import { StdioClientTransport as StdioV2 } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as HttpV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { eventually, makeSite, permissive, REMIT, ROOT } from "../../support/site.ts";

export const MODERN = "2026-07-28";
export const serverPath = (name) => join(ROOT, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
export const reference = (name, ...args) => ({ command: process.execPath, args: [serverPath(name), ...args] });
export const FIXTURE = join(import.meta.dirname, "fixture.ts");

/** Our own server. It speaks only the generation that it is given: legacy, modern or both. */
export const fixture = (generation = "legacy", more = {}) => ({
  command: process.execPath,
  args: [FIXTURE, generation],
  ...more,
});

/** A site whose contract allows everything, and takes every tool for a read unless `tools` says otherwise. */
export function gatewaySite(t, servers, { tools, ...config } = {}, files = {}) {
  const remit = permissive({ servers, tools: { "*": { effect: "read" }, ...tools }, ...config });
  return makeSite(t, { "remit.yaml": remit, ...files });
}

export const textOf = (result) => result.content.map((part) => part.text).join("\n");
export const decisionOf = (result) => result._meta?.["remit/decision"];

/** `sdk` is v1, v2 (which speaks the legacy generation unless told otherwise) or modern. */
export async function connect(
  t,
  site,
  { sdk = "v1", args = [], direct, url, token, capabilities = {}, env, name = "test", prepare } = {},
) {
  const info = { name, version: "1.0.0" };
  const negotiation = sdk === "modern" ? { versionNegotiation: { mode: { pin: MODERN } } } : {};
  const client = new (sdk === "v1" ? ClientV1 : ClientV2)(info, { capabilities, ...negotiation });
  const program = direct ?? { command: process.execPath, args: [REMIT, "mcp", ...args] };
  const transport = url
    ? new (sdk === "v1" ? HttpV1 : HttpV2)(new URL(url), {
        requestInit: { headers: { authorization: `Bearer ${token}` } },
      })
    : new (sdk === "v1" ? StdioV1 : StdioV2)({
        ...program,
        cwd: site.dir,
        env: { ...site.env, ...program.env, ...env },
        stderr: process.env.DEBUG ? "inherit" : "ignore",
      });
  prepare?.(client);
  t.after(() => client.close());
  await client.connect(transport);
  return client;
}

export async function rawClient(site, { modern = false, args = [], capabilities = {}, env, answer } = {}) {
  const child = site.spawn(["mcp", ...args], { env });
  const waiting = new Map();
  let lastId = 0;
  const client = {
    child,
    lines: [],
    messages: [],
    stderr: "",
    exited: new Promise((done) => child.on("close", done)),
    write: (text) => child.stdin.write(text),
    send: (message) => client.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`),
    reply: (id) => new Promise((done) => waiting.set(id, done)),
    /** Resolves with the whole response. The promise's `id` is the request's. */
    request(method, params = {}) {
      const id = ++lastId;
      const envelope = {
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientCapabilities": capabilities,
      };
      client.send({ id, method, params: modern ? { ...params, _meta: { ...envelope, ...params._meta } } : params });
      return Object.assign(client.reply(id), { id });
    },
    call: async (name, input = {}, more = {}) => {
      const { result, error } = await client.request("tools/call", { name, arguments: input, ...more });
      return result ?? { error };
    },
    names: async () => (await client.request("tools/list")).result.tools.map(({ name }) => name),
    heard: (method) => eventually(() => client.messages.find((message) => message.method === method)),
    close() {
      child.stdin.end();
      return client.exited;
    },
  };
  child.stdin.on("error", () => {});
  child.stderr.on("data", (text) => {
    client.stderr += text;
    if (process.env.DEBUG) process.stderr.write(text);
  });
  createInterface(child.stdout).on("line", async (line) => {
    const message = JSON.parse(line);
    client.lines.push(line);
    client.messages.push(message);
    if (!message.method) waiting.get(message.id)?.(message);
    else if (message.id !== undefined && answer) client.send({ id: message.id, result: await answer(message) });
  });
  const hello = { protocolVersion: "2025-11-25", capabilities, clientInfo: { name: "raw", version: "1" } };
  client.greeting = (await (modern ? client.request("server/discover") : client.request("initialize", hello))).result;
  if (!modern) client.send({ method: "notifications/initialized" });
  return client;
}

/** Starts the gateway on a free port of the loopback interface, and gives its URL. */
export async function httpGateway(site, args = []) {
  const child = site.spawn(["mcp", "--port", "0", "--json", ...args]);
  child.stderr.on("data", (text) => process.env.DEBUG && process.stderr.write(text));
  for await (const line of createInterface(child.stdout)) return JSON.parse(line).url;
  throw new Error("the gateway did not start");
}

export const tokenFor = async (site, name, role = "agent") =>
  (await site.json(["tokens", "create", "--name", name, "--role", role])).token;
