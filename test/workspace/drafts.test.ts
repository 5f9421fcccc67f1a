import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { globSync } from "node:fs";
import { test } from "node:test";
import { inStagedCopy } from "../../src/runtime/workspace/staging.ts";
import { permissive, receiptsOf } from "../support/site.ts";
import { dana, listed, start, treeOf } from "./support.ts";

const drafting = { authority: { writePolicy: "draft-only" } };

/** Runs a script in the staged copy, as the sandbox's tools do. */
const staged = ({ seat }, script) =>
  inStagedCopy({ seat, policies: [seat.frame.policy] }, async (cwd) =>
    execFileSync("sh", ["-ec", script], { cwd, encoding: "utf8" }),
  );

test("a draft leaves the workspace as it is, is read back by its own run alone, and is applied by a person", async (t) => {
  const { site, remit, run, agent, call, read, write } = await start(t, { a: "one\n", b: "two\n" }, drafting);
  const before = treeOf(site.dir);
  assert.match(await write("new/c", "three\n"), /in the draft/);
  await call("repository.edit", { path: "a", oldText: "one", newText: "uno" });
  await call("repository.delete", { path: "b" });
  assert.deepEqual([await read("a"), await read("."), await read("new/c")], ["uno\n", "a\nnew/\n", "three\n"]);
  assert.equal(await call("repository.search", { query: "t" }), "new/c:1:three");
  assert.equal(await agent(await run.child()).read("a"), "uno\n");
  assert.equal(await agent(await remit.startRun()).read("a"), "one\n");
  await run.finish();
  assert.deepEqual(treeOf(site.dir), before);

  const shown = await site.cli(["apply", run.id]);
  assert.equal(shown.code, 1);
  assert.match(shown.stdout, /--- a\/a\n\+\+\+ b\/a\n@@ .* @@\n-one\n\+uno\n/);
  assert.deepEqual(treeOf(site.dir), before);
  await assert.rejects(run.apply({ by: "agent" }), { code: "FORBIDDEN" });
  assert.equal((await site.cli(["apply", run.id, "--yes", "--by", "dana"])).code, 0);
  assert.deepEqual(treeOf(site.dir), { a: "100644 uno\n", new: "40755 ", "new/c": "100644 three\n" });
  assert.equal((await receiptsOf(run)).at(-2).action, "remit.draft.apply");
  assert.match((await site.cli(["apply", run.id, "--yes"])).stdout, /no draft/);

  await run.undo(dana);
  assert.deepEqual(treeOf(site.dir), before);
});

test("a conflict applies nothing, and what force overwrites comes back with an undo", async (t) => {
  const { site, run, write } = await start(t, { a: "0", b: "0" }, drafting);
  await write("a", "agent");
  await write("b", "agent");
  site.write("b", "person");
  assert.deepEqual(
    (await run.previewApply()).conflicts.map(({ path }) => path),
    ["b"],
  );
  await assert.rejects(run.apply(dana), { code: "CONFLICT", message: /"b" cannot be written/ });
  assert.equal(site.read("a"), "0");
  await run.apply({ ...dana, force: true });
  assert.deepEqual(["a", "b"].map(site.read), ["agent", "agent"]);
  await run.undo(dana);
  assert.deepEqual(["a", "b"].map(site.read), ["0", "person"]);
});

test("a draft that has changed since it was shown is not applied, and one can be discarded", async (t) => {
  const { site, run, write, read } = await start(t, { a: "0" }, drafting);
  await write("a", "shown");
  const { revision } = await run.previewApply();
  await write("a", "slipped in");
  await assert.rejects(run.apply({ ...dana, revision }), { code: "CONFLICT" });
  assert.equal((await site.cli(["apply", run.id, "--discard", "--yes"])).code, 0);
  assert.deepEqual([await read("a"), site.read("a")], ["0", "0"]);
});

test("a config that is tightened to drafts stages at once", async (t) => {
  const { site, agent } = await start(t, { a: "0" });
  site.write("remit.yaml", permissive());
  const { write } = agent(await (await site.open()).startRun());
  site.write("remit.yaml", permissive(drafting));
  await write("a", "1");
  assert.equal(site.read("a"), "0");
});

test("the staged copy follows the draft and the workspace, and a command's changes join the draft", async (t) => {
  const files = {
    ".gitignore": "node_modules/\nout/\n*.log\n",
    "node_modules/m": "m",
    a: "a",
    b: "b",
    c: "c",
    ".env": "s",
    locked: "l",
  };
  const rules = { deny: [".env"], protect: ["locked"] };
  const { site, run, write, read } = await start(t, files, { ...drafting, files: rules });
  await write("a", "A");
  assert.equal(await staged(run, "cat a b node_modules/m; test ! -e .env"), "Abm");
  site.write("b", "B");
  const before = treeOf(site.dir);
  await staged(
    run,
    "cat a b > joined; rm c; mkdir out; echo x > out/x; echo x > run.log; echo x > locked; echo x > remit.yaml; echo x > .env",
  );
  assert.equal(await read("joined"), "AB");
  assert.deepEqual(listed((await run.previewApply()).files), ["modified a", "deleted c", "added joined"]);
  assert.equal(await staged(run, "cat locked out/x; test ! -e remit.yaml"), "lx\n");
  assert.deepEqual(treeOf(site.dir), before);
});

test("in a run that does not draft, the staged copy starts from the workspace each time", async (t) => {
  const { run, write } = await start(t, { a: "0" });
  await staged(run, "echo lost > a; mkdir d; echo lost > d/b");
  await write("c", "1");
  assert.equal(await staged(run, "cat a c; ls"), "01a\nc\n");
  assert.deepEqual((await run.previewApply()).files, []);
});

test("only a few staged copies are kept, and a draft outlives its copy", async (t) => {
  const { site, remit, run } = await start(t, { a: "0" }, drafting);
  await staged(run, "echo drafted > a");
  for (const _ of [1, 2, 3, 4]) await staged(await remit.startRun(), "true");
  assert.equal(globSync("workspaces/*/staged/*/a", { cwd: site.home }).length, 3);
  assert.equal(await staged(run, "cat a"), "drafted\n");
});
