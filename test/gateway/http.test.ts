import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../support/site.ts";
import { connect, fixture, gatewaySite, httpGateway, MODERN, textOf, tokenFor } from "./support/clients.ts";

const post = (url, headers, message, signal) =>
  fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", accept: "application/json, text/event-stream", ...headers },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, ...message }),
    signal,
  });

test("the gateway on HTTP", async (t) => {
  const server = fixture("both", { env: { FIXTURE_LOG: "heard.txt" } });
  const site = await gatewaySite(t, { one: server }, { execution: { budgets: { maxToolCalls: 3 } } });
  const url = await httpGateway(site);
  const [ann, bob, cy, auditor] = [
    await tokenFor(site, "ann"),
    await tokenFor(site, "bob"),
    await tokenFor(site, "cy"),
    await tokenFor(site, "eve", "auditor"),
  ];
  const as = (token) => ({ authorization: `Bearer ${token}` });
  const hello = {
    method: "initialize",
    params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "x", version: "1" } },
  };
  const _meta = { "io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {} };
  const call = (name, headers, args = {}, signal = undefined) =>
    post(
      url,
      { ...as(cy), "mcp-protocol-version": MODERN, "mcp-method": "tools/call", "mcp-name": name, ...headers },
      { method: "tools/call", params: { name, arguments: args, _meta } },
      signal,
    );

  await t.test("takes only a live token that may call, and no page of another site", async () => {
    const statuses = [{}, as("remit_wrong"), as(auditor), { ...as(ann), origin: "https://other.example" }].map(
      (headers) => post(url, headers, hello),
    );
    assert.deepEqual(
      (await Promise.all(statuses)).map(({ status }) => status),
      [401, 401, 403, 403],
    );
  });

  await t.test("gives each token one run, whichever generation it speaks, and passes no token on", async (t) => {
    const clients = [];
    for (const [sdk, token] of [
      ["v1", ann],
      ["modern", ann],
      ["v2", ann],
      ["v1", ann],
      ["modern", bob],
    ])
      clients.push(await connect(t, site, { sdk, url, token }));
    const texts = [];
    for (const client of clients) texts.push(textOf(await client.callTool({ name: "lookup" })).slice(0, 12));
    assert.deepEqual(texts, ["fixture", "fixture", "fixture", "Remit denied", "fixture"]);
    assert.deepEqual((await site.json(["runs"])).map(({ principal }) => principal).sort(), ["ann", "bob"]);
    assert.doesNotMatch(site.read("heard.txt"), /remit_/);
  });

  await t.test("keeps a session to the client that began it, until that ends it", async () => {
    const session = { "mcp-session-id": (await post(url, as(ann), hello)).headers.get("mcp-session-id") };
    const ping = async (token) => (await post(url, { ...as(token), ...session }, { method: "ping" })).status;
    assert.deepEqual([await ping(ann), await ping(bob)], [200, 404]);
    await fetch(url, { method: "DELETE", headers: { ...as(ann), ...session } });
    assert.equal(await ping(ann), 404);
  });

  await t.test("refuses headers that say something else than the body", async () => {
    for (const response of [
      await call("order", { "mcp-name": "lookup" }),
      await call("order", { "mcp-method": "tools/list" }),
      await call("test_custom_header", { "mcp-param-region": "eu" }, { region: "us" }),
      await call("test_custom_header", {}, { region: "us" }),
    ]) {
      assert.deepEqual([response.status, (await response.json()).error.code], [400, -32020]);
    }
    assert.equal((await call("test_custom_header", { "mcp-param-region": "us" }, { region: "us" })).status, 200);
  });

  await t.test("cancels a modern call whose stream is closed", async () => {
    const gone = new AbortController();
    const called = call("slow", {}, {}, gone.signal).catch(() => {});
    const sent = await eventually(() =>
      site
        .read("heard.txt")
        .split("\n")
        .find((line) => line.includes('"name":"slow"')),
    );
    gone.abort();
    await called;
    await eventually(() => site.read("heard.txt").includes(`"requestId":${JSON.parse(sent).id}}`));
  });

  await t.test("refuses a token as soon as it is revoked", async () => {
    assert.equal((await site.cli(["tokens", "revoke", "cy"])).code, 0);
    assert.equal((await call("lookup")).status, 401);
  });
});
