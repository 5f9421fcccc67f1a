import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, finished, makeSite, ROOT, receiptsOf } from "../support/site.ts";
import { connect, decisionOf, reference, textOf } from "./support/clients.ts";

const CONFIG = {
  contract: {
    intent: { objective: "Tidy the notes", riskClass: "irreversible-change" },
    authority: { allowedTools: ["read_text_file", "write_file"], writePolicy: "approved-irreversible" },
  },
  servers: { files: reference("filesystem", "..") },
  tools: {
    read_text_file: { effect: "read", paths: ["path"] },
    write_file: { effect: "irreversible", paths: ["path"] },
  },
};

for (const sdk of ["v1", "modern"]) {
  test(`the official client (${sdk}) works on real files under a contract, and the receipts verify`, async (t) => {
    const site = await makeSite(t, { "remit.yaml": CONFIG, "a.txt": "hello", "../outside.txt": "private" });
    const client = await connect(t, site, { sdk, args: ["--run", "tidy", "--hold", "0"] });
    const call = (name, args) => client.callTool({ name, arguments: args });
    assert.deepEqual(
      (await client.listTools()).tools.map(({ name }) => name),
      ["read_text_file", "write_file"],
    );
    assert.equal(textOf(await call("read_text_file", { path: join(site.dir, "a.txt") })), "hello");

    const moved = await call("move_file", { source: join(site.dir, "a.txt"), destination: join(site.dir, "b.txt") });
    assert.equal(moved.isError, true);
    assert.match(textOf(moved), /"move_file" is not allowed \(authority.allowedTools\)/);
    // The server starts relative paths from the folder above, and so must the decision.
    assert.deepEqual(decisionOf(await call("read_text_file", { path: "outside.txt" })).codes, [
      "PATH_OUTSIDE_WORKSPACE",
    ]);
    assert.equal(textOf(await call("read_text_file", { path: "workspace/a.txt" })), "hello");

    const write = () => call("write_file", { path: join(site.dir, "new.txt"), content: "written" });
    const held = await write();
    const { approvalId } = decisionOf(held);
    assert.match(textOf(held), new RegExp(`pending.*remit approve ${approvalId}.*same call again`, "s"));
    assert.equal(decisionOf(await write()).approvalId, approvalId);
    assert.equal(existsSync(join(site.dir, "new.txt")), false);
    assert.equal((await site.cli(["approve", approvalId])).code, 0);
    assert.match(textOf(await write()), /Successfully wrote/);
    assert.equal(site.read("new.txt"), "written");
    assert.equal(decisionOf(await write()).status, "pending");

    assert.equal((await site.cli(["export", "tidy", "--out", "evidence"])).code, 0);
    const verified = await site.cli(["verify", "evidence"]);
    assert.equal(verified.code, 0, verified.stdout + verified.stderr);
    const receipts = await receiptsOf(await (await site.open()).run("tidy"));
    assert.equal(receipts.filter(({ result }) => result.decision === "deny").length, 2);
  });
}

for (const name of ["test", "claude-code"]) {
  test(`a held call goes on as soon as a person approves it with an edit, and the model of ${name} is told what ran`, async (t) => {
    const site = await makeSite(t, { "remit.yaml": CONFIG });
    const [client, remit] = await Promise.all([connect(t, site, { name }), site.open()]);
    await client.listTools();
    const path = join(site.dir, "new.txt");
    const called = client.callTool({ name: "write_file", arguments: { path, content: "draft" } });
    const { id } = await eventually(async () => (await remit.approvals.list())[0]);
    await remit.approvals.approve(id, { by: "dana", args: { path, content: "edited" } });
    assert.match(textOf(await called), /Successfully wrote.*A person changed the arguments.*edited/s);
    assert.equal("structuredContent" in (await called), name === "test");
    assert.equal(site.read("new.txt"), "edited");
  });
}

test("the example reads, is refused, waits, writes and verifies", async (t) => {
  const site = await makeSite(t);
  const { code, stdout, stderr } = await finished(site.node([join(ROOT, "examples/gateway/main.ts")]));
  assert.equal(code, 0, stderr);
  assert.match(stdout, /Water the plants.*files\.deny.*is pending.*Successfully wrote to done\.txt/s);
});
