// The official MCP client talks through `remit mcp` to the real filesystem server, under ./remit.yaml.
// It works in a scratch folder with a Remit home of its own, and leaves nothing behind.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline/promises";
import { styleText } from "node:util";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const root = resolve(import.meta.dirname, "../..");
const cli = join(root, "dist/remit.js");
const scratch = realpathSync(mkdtempSync(join(tmpdir(), "remit-quickstart-")));
process.once("exit", () => rmSync(scratch, { recursive: true, force: true }));
mkdirSync(join(scratch, "files/filed"), { recursive: true });
writeFileSync(join(scratch, "files/invoice.txt"), "Invoice 2027-001: 120.00 EUR, paid");
cpSync(join(import.meta.dirname, "remit.yaml"), join(scratch, "remit.yaml"));
const env = {
  PATH: [dirname(process.execPath), join(root, "node_modules/.bin"), process.env.PATH].join(delimiter),
  REMIT_HOME: join(scratch, "home"),
  REMIT_DESKTOP: "off",
};

function remit(...args: string[]): Promise<{ ok: boolean; text: string }> {
  return new Promise((done) => {
    execFile(process.execPath, [cli, ...args], { cwd: scratch, env }, (error, stdout, stderr) =>
      done({ ok: !error, text: stdout || stderr }),
    );
  });
}

const step = (title: string) => console.log(`\n${styleText("bold", title)}`);
const typed = (command: string) => console.log(styleText("dim", `   ${command}`));
const firstLine = (text: string) => text.trim().split("\n")[0];
const said = (colour: "green" | "yellow" | "red", text = "") => console.log(`   ${styleText(colour, text)}`);

const client = new Client({ name: "quickstart", version: "1.0.0" });
const gateway = { command: process.execPath, args: [cli, "mcp", "--run", "demo"], cwd: scratch, env };
await client.connect(new StdioClientTransport({ ...gateway, stderr: "ignore" }));

async function call(name: string, args: Record<string, string>) {
  typed(`agent: ${name} ${JSON.stringify(args)}`);
  const { content, isError } = await client.callTool({ name, arguments: args });
  return { ok: !isError, text: content.map((block) => (block.type === "text" ? block.text : "")).join("\n") };
}

console.log("MCP client -> remit mcp -> @modelcontextprotocol/server-filesystem");

step("1. A read passes");
const read = await call("read_text_file", { path: "invoice.txt" });
assert.ok(read.ok, read.text);
said("green", read.text);

step("2. A tool outside the contract is refused");
const write = await call("write_file", { path: "invoice.txt", content: "0.00 EUR" });
assert.ok(!write.ok);
said("red", write.text.split("\n")[1]?.replace(/\. .*/, "."));

step("3. An irreversible call waits for a person, then runs once");
const moving = call("move_file", { source: "invoice.txt", destination: "filed/invoice.txt" });
let question: { id: string; reasons: { message: string }[] } | undefined;
while (!question) [question] = JSON.parse((await remit("approvals", "--json")).text);
said("yellow", `Held: ${question.reasons[0]?.message}.`);
if (process.stdin.isTTY && process.stdout.isTTY) {
  using terminal = createInterface({ input: process.stdin, output: process.stdout });
  await terminal
    .question("   Press Enter to approve ", { signal: AbortSignal.timeout(30_000) })
    .catch(() => console.log());
}
typed(`you:   remit approve ${question.id}`);
assert.ok((await remit("approve", question.id)).ok);
const moved = await moving;
assert.ok(moved.ok, moved.text);
assert.deepEqual(readdirSync(join(scratch, "files/filed")), ["invoice.txt"]);
said("green", moved.text);
await client.close();

step("4. The receipts verify with the public key alone");
await remit("stop", "demo");
writeFileSync(join(scratch, "root.pem"), (await remit("keys", "export")).text);
await remit("export", "demo", "--out", "evidence");
typed("you:   remit export demo --out evidence && remit verify evidence --key root.pem");
const verified = await remit("verify", "evidence", "--key", "root.pem");
assert.ok(verified.ok, verified.text);
said("green", firstLine(verified.text));

step("5. A copy with the refusal turned into an allow does not");
const path = join(scratch, "evidence/receipts.jwt");
const forged = readFileSync(path, "utf8").replace(/(?<=\.)[\w-]+(?=\.)/g, (claims) =>
  Buffer.from(Buffer.from(claims, "base64url").toString().replace('"deny"', '"allow"')).toString("base64url"),
);
writeFileSync(path, forged);
const refuted = await remit("verify", "evidence", "--key", "root.pem");
assert.ok(!refuted.ok);
said("red", firstLine(refuted.text));
