import assert from "node:assert/strict";
import { test } from "node:test";
import { commitAll, REPOSITORY, SCRIPT } from "./example-contract.ts";
import { agentSite, lacksSandbox, lastTold } from "./support.ts";

const contract = {
  intent: { objective: "Update pad", riskClass: "reversible-change", successCriteria: ["Drafted", "Green"] },
  authority: { allowedTools: ["repository.read", "sandbox.test"], writePolicy: "draft-only" },
};
const checks = { Drafted: { when: "artifacts.exists(a, a.draft)" }, Green: { run: "node --test" } };

test("a draft-only agent patches and tests a staged copy, and a person applies the draft", async (t) => {
  if (lacksSandbox(t)) return;
  const { site, model, run } = await agentSite(t, { ...REPOSITORY, "remit.yaml": { contract, checks } }, SCRIPT);
  const git = commitAll(site);
  const { code, stderr, contract: final } = await run();
  assert.equal(code, 0, stderr);
  assert.match(lastTold(model, 2), /exitCode\\":1/);
  assert.match(lastTold(model, 4), /exitCode\\":0/);
  assert.match(lastTold(model), /Remit denied/);
  assert.equal(git("status", "--short"), "");
  assert.match(final.evidence.artifacts.join("\n"), /^draft modified package.json sha256:[0-9a-f]{64}$/);
  assert.deepEqual(final.evidence.unresolvedUncertainty, []);
  assert.equal((await site.cli(["apply", "job", "--yes"])).code, 0);
  assert.equal(git("status", "--short"), " M package.json\n");
});
