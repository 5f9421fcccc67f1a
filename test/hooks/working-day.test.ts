import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { answerHook } from "../../src/doors/hooks/answer.ts";
import { commandsIn } from "../shell/lists.ts";
import { makeCodingSite } from "../support/coding.ts";
import { HOSTS, hookOf } from "./events.ts";

const PAGES = [
  "https://nodejs.org/api/fs.html",
  "https://developer.mozilla.org/en-US/docs/Web/API/URL",
  "https://docs.python.org/3/library/json.html",
  "https://blog.example/post",
];

test("a working day of 400 calls, with documentation and a push, asks about the push and one unknown site", async (t) => {
  const site = await makeCodingSite(t);
  const remit = await site.openAsUser();
  const { prompt, before, after } = HOSTS["claude-code"];
  const commands = commandsIn("everyday.txt");
  const file_path = join(site.dir, "src/app.ts");
  const chores = [
    () => ["Read", { file_path }],
    (turn) => ["Edit", { file_path, old_string: `v${turn}`, new_string: `v${turn + 1}` }],
    (turn) => ["Grep", { pattern: `name${turn}`, path: site.dir }],
    () => ["Bash", { command: "npm test" }],
    (turn) =>
      turn % 5 === 0 ? ["WebFetch", { url: PAGES[turn % 4], prompt: "Sum it up" }] : ["TodoWrite", { todos: [] }],
    ...[0, 1, 2].map((slot) => (turn) => ["Bash", { command: commands[turn * 5 + slot].command }]),
  ];
  const calls = Array.from({ length: 399 }, (_, at) => chores[at % chores.length](Math.floor(at / chores.length)));
  const objections = [];
  await answerHook(remit, "claude-code", prompt("Fix the tests and push"));
  for (const [at, [tool, args]] of [...calls, ["Bash", { command: "git push origin main" }]].entries()) {
    const { body } = await answerHook(remit, "claude-code", before(tool, args, `call-${at}`));
    if (body) objections.push(`${body.hookSpecificOutput.permissionDecision} ${args.url ?? args.command}`);
    await answerHook(
      remit,
      "claude-code",
      after(tool, args, `call-${at}`, { stdout: `See https://other.example/${at}` }),
    );
  }
  assert.deepEqual(objections, ["ask https://blog.example/post", "ask git push origin main"]);
  assert.equal((await (await remit.run("claude-code-s1")).summary()).spent.toolCalls, 400);
});

test("undo brings back what shell commands changed and deleted, and leaves the user's own work", async (t) => {
  const site = await makeCodingSite(t, { "notes/draft.md": "Never committed\n", "clean.sh": "rm data.csv\n" });
  const hook = hookOf(site, "codex");
  const perform = async (command) => {
    assert.equal((await hook.shell(command)).stdout, "");
    execSync(command, { cwd: site.dir });
  };
  for (const command of ["rm -r notes && echo changed > README.md", "sh clean.sh"]) {
    await perform(command);
    await hook.ran(command, "");
  }
  site.write("mine.txt", "The user's own\n");
  const { code, stdout, stderr } = await site.cli(["undo", "codex-s1", "--yes"]);
  assert.equal(code, 0, stdout + stderr);
  assert.deepEqual(["notes/draft.md", "README.md", "data.csv"].map(site.read), [
    "Never committed\n",
    "# App\n",
    "a,1\n",
  ]);
  assert.ok(existsSync(join(site.dir, "mine.txt")));
});
