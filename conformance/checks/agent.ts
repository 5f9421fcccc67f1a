// The example contract inside the MiRuntime schema, run as it stands by the built-in agent.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { commitAll, REPOSITORY, SCRIPT } from "../../test/agent/example-contract.ts";
import { agentSite, lastTold } from "../../test/agent/support.ts";

export default async ({ dir, check, published }) => {
  await check("MiRuntime: remit run carries out the schema's example contract", async () => {
    const [example] = JSON.parse(readFileSync(join(dir, "schemas/miruntime-contract.json"), "utf8")).examples;
    const cleanUps = [];
    try {
      const t = { after: (cleanUp) => cleanUps.push(cleanUp) };
      const { site, model, run } = await agentSite(t, { ...REPOSITORY, "remit.yaml": example }, SCRIPT);
      const git = commitAll(site);
      const { code, stderr, contract } = await run();
      assert.equal(code, 0, stderr);
      assert.match(lastTold(model, 4), /exitCode\\":0/);
      assert.match(lastTold(model), /Remit denied this call.*deployment/);
      assert.equal(git("status", "--short"), "");
      const validate = published("miruntime-contract.json");
      assert.ok(validate(contract), JSON.stringify(validate.errors));
      const { events, artifacts, unresolvedUncertainty } = contract.evidence;
      assert.match(artifacts.join("\n"), /^draft modified package.json sha256:[0-9a-f]{64}$/);
      assert.deepEqual(
        unresolvedUncertainty,
        example.intent.successCriteria.map((name) => `Success criterion not checked: ${name}`),
      );
      return `${events.length} events, ${artifacts.length} drafted file`;
    } finally {
      for (const cleanUp of cleanUps) await cleanUp();
    }
  });
};
