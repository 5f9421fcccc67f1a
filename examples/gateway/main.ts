// The official MCP client, the gateway and the reference filesystem server, set up as a user would.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const REMIT = fileURLToPath(new URL("../../dist/remit.js", import.meta.url));
const SERVER = fileURLToPath(import.meta.resolve("@modelcontextprotocol/server-filesystem/dist/index.js"));

const root = mkdtempSync(join(tmpdir(), "remit-example-"));
const cwd = join(root, "notes");
const env = { REMIT_HOME: join(root, "home"), REMIT_DESKTOP: "off" };
const remit = (...args: string[]) => execFileSync(process.execPath, [REMIT, ...args], { cwd, env, encoding: "utf8" });
mkdirSync(cwd);
writeFileSync(join(cwd, "todo.txt"), "Water the plants");
writeFileSync(join(cwd, ".env"), "PASSWORD=sesame");

const { entry } = JSON.parse(remit("init", "--json", "--", process.execPath, SERVER, "."));
const config = join(cwd, "remit.yaml");
writeFileSync(config, `${readFileSync(config, "utf8")}rules:\n  - { tool: write_file, then: ask }\n`);

const client = new Client({ name: "example", version: "1.0.0" });
const args = [...entry.args, "--run", "notes", "--hold", "0"];
await client.connect(new StdioClientTransport({ command: entry.command, args, env, stderr: "ignore" }));

async function call(name: string, input: Record<string, string>): Promise<void> {
  const { content } = await client.callTool({ name, arguments: input });
  console.log(`> ${name} ${input.path}\n${content.map((part) => (part.type === "text" ? part.text : "")).join("")}\n`);
}

await call("read_text_file", { path: "todo.txt" });
await call("read_text_file", { path: ".env" });
await call("write_file", { path: "done.txt", content: "Watered" });
remit("approve", JSON.parse(remit("approvals", "--json"))[0].id);
await call("write_file", { path: "done.txt", content: "Watered" });
await client.close();

remit("export", "notes", "--out", join(root, "evidence"));
console.log(remit("verify", join(root, "evidence")));
rmSync(root, { recursive: true });
