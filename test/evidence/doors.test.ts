// Evidence of runs that came in by other doors than the library's.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { verifyExport } from "remit-runtime/verify";
import { hookOf } from "../hooks/events.ts";
import { makeCodingSite } from "../support/coding.ts";
import { eventually, makeSite, permissive, REMIT, ROOT } from "../support/site.ts";
import { dana, start } from "../workspace/support.ts";
import { exported } from "./support.ts";

/** The run's export verifies, and its decisions come out the same under its own policy and under its config. */
async function holdsUp(site, remit, runId, decisions, config = site.config) {
  const files = await exported(site, remit, { runId, payloads: true });
  assert.deepEqual((await verifyExport(files, { keys: (await remit.keys.export()).pem })).problems, []);
  for (const options of [{}, { config }]) {
    const { calls } = await remit.replay(runId, options);
    assert.deepEqual([calls.filter(({ changed }) => changed), calls.length], [[], decisions]);
  }
  return files["report.html"];
}

test("a coding agent's run verifies and replays, and its hooks publish the tree head", async (t) => {
  const site = await makeCodingSite(t);
  site.write(
    "remit.yaml",
    `${site.read("remit.yaml")}\nevidence: { treeHeads: { to: ../heads.txt, every: PT0.001S } }\n`,
  );
  const hook = hookOf(site, "claude-code");
  await hook.prompt("Tidy up");
  await hook.shell("cat innocent.txt");
  await hook.shell("git push");
  await hook.ran("git push", "pushed");
  await hook.shell("ls src");
  await eventually(async () => existsSync(join(site.root, "heads.txt")) || void (await hook.prompt("Go on")));
  const report = await holdsUp(site, await site.openAsUser(false), "claude-code-s1", 3);
  assert.match(report, /Who approved.*own program.*git push.*Approved.*What changed/s);
  assert.equal((await site.cli(["log", "check", "../heads.txt"])).code, 0);
});

test("a gateway's run verifies and replays", async (t) => {
  const server = join(ROOT, "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
  const tools = {
    read_text_file: { effect: "read", paths: ["path"] },
    write_file: { effect: "reversible", paths: ["path"] },
  };
  const servers = { files: { command: process.execPath, args: [server, "."] } };
  const site = await makeSite(t, {
    "remit.yaml": permissive({ servers, tools, authority: { allowedTools: Object.keys(tools) } }),
  });
  const client = new Client({ name: "test", version: "1" });
  const args = [REMIT, "mcp", "--run", "gate"];
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args, cwd: site.dir, env: site.env, stderr: "ignore" }),
  );
  t.after(() => client.close());
  const path = join(site.dir, "note.txt");
  await client.callTool({ name: "write_file", arguments: { path, content: "hello" } });
  await client.callTool({ name: "write_file", arguments: { path, content: 5 } });
  await client.callTool({
    name: "read_text_file",
    arguments: { path: site.config.replace("workspace/remit.yaml", "x") },
  });
  await client.close();
  assert.match(await holdsUp(site, await site.open(false), "gate", 3), /What changed.*write_file.*1 file added/s);
});

test("the report names the files that a run changed, and who undid that", async (t) => {
  const { site, remit, run, write } = await start(t, { "a.txt": "one\n" });
  await write("a.txt", "two\n");
  await run.finish();
  await run.undo(dana);
  const report = await holdsUp(site, remit, run.id, 1, permissive());
  assert.match(report, /Who approved.*dana.*Undoing the run&#39;s changes: done.*What changed.*modified a\.txt/s);
});
