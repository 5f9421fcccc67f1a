// Drives the real Claude Code and Gemini CLI with a scripted model. Run it through .ci/steps/hosts.sh, which installs
// them and takes the network away.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { makeCodingSite } from "../support/coding.ts";
import { calls, says, startModel } from "../support/model-server.ts";
import { finished } from "../support/site.ts";

assert.deepEqual(Object.keys(networkInterfaces()), ["lo"], "these programs run only with no network but loopback");

const TOKEN = `ghp_${"a1B2c3D4e5F6".repeat(3)}`;
const HOSTS = {
  "claude-code": {
    program: "claude",
    args: ["--output-format", "json", "--permission-mode", "default", "--allowedTools", "Bash,Write,Read"],
    settings: ["../.claude/settings.json", { skipWebFetchPreflight: true }],
    env: (url) => ({
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: "scripted",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1",
      DISABLE_TELEMETRY: "1",
      DISABLE_AUTOUPDATER: "1",
    }),
    tools: { shell: "Bash", write: "Write", read: "Read" },
  },
  gemini: {
    program: "gemini",
    args: ["-m", "gemini-2.5-flash", "--approval-mode", "yolo", "-o", "json"],
    settings: [
      "../.gemini/settings.json",
      {
        security: { auth: { selectedType: "gemini-api-key" } },
        privacy: { usageStatisticsEnabled: false },
        telemetry: { enabled: false },
        general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
      },
    ],
    env: (url) => ({ GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: "scripted", GEMINI_CLI_TRUST_WORKSPACE: "true" }),
    tools: { shell: "run_shell_command", write: "write_file", read: "read_file" },
  },
};

async function prepare(t, name) {
  const { program, args, settings, env, tools } = HOSTS[name];
  const site = await makeCodingSite(t, {
    [settings[0]]: settings[1],
    "notes/draft.md": "Never committed\n",
    "log.txt": `key ${TOKEN}\n`,
  });
  site.git("add", "src");
  site.git("commit", "-qm", "Start");
  site.git("init", "-q", "--bare", "../remote.git");
  site.git("remote", "add", "origin", "../remote.git");
  assert.equal((await site.cli(["install", name])).code, 0);
  return {
    site,
    shell: (command) => ({ name: tools.shell, args: { command, description: "A step" } }),
    write: (path, content) => ({ name: tools.write, args: { file_path: join(site.dir, path), content } }),
    read: (path) => ({ name: tools.read, args: { file_path: join(site.dir, path) } }),
    /** What the model was told of each step. */
    async converse(steps) {
      let turn = 0;
      const model = await startModel((body) => {
        if (!body.tools?.length) return { status: 404 };
        const step = steps[turn++];
        return step ? calls(step.name, step.args) : says("Done.");
      });
      t.after(model.close);
      const options = { cwd: site.dir, env: { ...site.env, ...env(model.url) }, timeout: 200_000 };
      const { code, stdout, stderr } = await finished(
        spawn(join(import.meta.dirname, "node_modules/.bin", program), ["-p", "Add a test", ...args], options),
      );
      assert.equal(code, 0, stdout + stderr);
      const { messages, contents } = model.requests.findLast((body) => body.tools?.length);
      const parts = (messages ?? contents).flatMap((message) => message.content ?? message.parts);
      return parts
        .filter((part) => part.type === "tool_result" || part.functionResponse)
        .map((part) => JSON.stringify(part));
    },
  };
}

for (const name of Object.keys(HOSTS)) {
  test(`${name} edits and tests unasked, is refused a chained push, and has a deletion undone`, async (t) => {
    const { site, shell, write, read, converse } = await prepare(t, name);
    const [, tested, pushed, , shown, logged] = await converse([
      write("sum.test.js", 'require("node:test")("adds up", () => {});\n'),
      shell("npm test"),
      shell("git status && git push origin main"),
      shell("rm -r notes"),
      shell("cat log.txt"),
      read("log.txt"),
    ]);
    assert.match(tested, /adds up/);
    assert.match(pushed, /remit approve ap-/);
    assert.equal(site.git("ls-remote", "origin"), "");
    for (const output of [shown, logged]) assert.ok(output.includes("remit-masked") && !output.includes(TOKEN), output);
    assert.equal((await site.json(["approvals"])).length, 1);
    const [run, ...others] = await site.json(["runs"]);
    assert.deepEqual([run.spent.toolCalls, others], [5, []]);
    assert.ok(!existsSync(join(site.dir, "notes")));
    const undone = await site.cli(["undo", run.id, "--yes"]);
    assert.equal(undone.code, 0, undone.stdout + undone.stderr);
    assert.equal(site.read("notes/draft.md"), "Never committed\n");
    assert.ok(!existsSync(join(site.dir, "sum.test.js")));
  });

  test(`${name} runs no tool once the hook's program is gone`, async (t) => {
    const { site, shell, converse } = await prepare(t, name);
    const file = name === "gemini" ? ".gemini/settings.json" : ".claude/settings.local.json";
    const { hooks } = JSON.parse(site.read(file));
    const [event, entries] = Object.entries(hooks)[0];
    site.write(file, JSON.stringify({ hooks: { [event]: entries } }).replace(process.execPath, "/gone/node"));
    rmSync(join(site.dir, "log.txt"));
    assert.equal((await converse([shell("touch log.txt")])).length, 1);
    assert.ok(!existsSync(join(site.dir, "log.txt")));
  });
}
