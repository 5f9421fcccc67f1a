// A user's program. The package check copies it beside an installed Remit, type-checks it and runs it.
import assert from "node:assert/strict";
import { realpathSync, writeFileSync } from "node:fs";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { type Config, openRemit } from "remit-runtime";

const config: Config = {
  contract: { authority: { allowedTools: ["add", "read_text_file"] } },
  servers: { files: { command: realpathSync("node_modules/.bin/mcp-server-filesystem"), args: ["."] } },
  tools: { add: { effect: "read" }, read_text_file: { effect: "read", paths: ["path"] } },
};
writeFileSync("remit.json", JSON.stringify(config));

const remit = await openRemit();
const run = await remit.startRun();
const result = await run.call({ tool: "add", args: { a: 1, b: 2 } }, ({ a, b }) => a + b);
assert.equal(result.status === "done" && result.value.toFixed(1), "3.0");
// @ts-expect-error The tool's arguments have the type of the call's.
await run.call({ tool: "add", args: { a: 1 } }, ({ c }) => c);
await remit.close();

const client = new Client({ name: "user", version: "1.0.0" });
const env = { PATH: process.env.PATH ?? "", REMIT_HOME: process.env.REMIT_HOME ?? "" };
await client.connect(new StdioClientTransport({ command: "node_modules/.bin/remit", args: ["mcp"], env }));
const read = await client.callTool({ name: "read_text_file", arguments: { path: "remit.json" } });
assert.deepEqual(read.content, [{ type: "text", text: JSON.stringify(config) }]);
await client.close();
console.log("The installed library, its types and the gateway work.");
