import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { finished, makeSite, ROOT } from "../support/site.ts";

test("the refunds example pays what was approved, once, to the signed-in customer alone", async (t) => {
  const site = await makeSite(t);
  const { code, stdout, stderr } = await finished(site.node([join(ROOT, "examples/refunds/main.ts")]));
  assert.equal(code, 0, stderr);
  const [, resumed, paid] = stdout.split(/SIGKILL|ledger:\n/);
  assert.match(
    resumed,
    /A1 done +2500 cents\n.*A2 done +4500 cents\n.*A3 denied +dana rejected.*\n.*A4 denied .*signed in/,
  );
  assert.equal(paid, "  A1 2500 cents to acct_ana\n  A2 4500 cents to acct_ana\n");
});
