import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { finished, makeSite, ROOT } from "./support/site.ts";

test("the quickstart runs with no terminal and fits one screen", async (t) => {
  const site = await makeSite(t);
  const { code, stdout, stderr } = await finished(site.node([join(ROOT, "examples/quickstart/main.ts")]));
  assert.equal(code, 0, stdout + stderr);
  assert.match(stdout, /120\.00 EUR[\s\S]*not allowed[\s\S]*irreversible[\s\S]*Successfully moved/);
  assert.ok(stdout.trim().split("\n").length <= 24, stdout);
});
