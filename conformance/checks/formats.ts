import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { openRemit } from "remit-runtime";
import { canonicalJson, claimsSchema, cloudEventSchema, contractSchema, messageSchema } from "remit-runtime/formats";
import { damaged, validDocuments } from "../generate.ts";

const SEED = 8785;
const FORMATS = [
  ["MiRuntime contract", "miruntime-contract.json", contractSchema],
  ["ClawGuard message", "clawguard-message.json", messageSchema],
  ["TrustProof claims", "trustproof-claims.json", claimsSchema],
  ["OAP envelope", "oap/cloudEvent.json#/$defs/cloudEvent", cloudEventSchema],
];

export default async function ({ dir, check, published }) {
  await check("RFC 8785 vectors", () => {
    const { cases } = JSON.parse(readFileSync(join(dir, "vectors/rfc8785.json"), "utf8"));
    for (const { name, input, outputHex } of cases) {
      assert.equal(Buffer.from(canonicalJson(JSON.parse(input))).toString("hex"), outputHex, name);
    }
    assert.ok(cases.length > 0);
    return `${cases.length} cases`;
  });

  for (const [name, file, ours] of FORMATS) {
    await check(`our ${name} validator agrees with the published schema`, () => {
      const theirs = published(file);
      const counts = { true: 0, false: 0 };
      for (const valid of fc.sample(validDocuments(theirs.schema), { seed: SEED, numRuns: 25 })) {
        assert.ok(theirs(valid) && ours.safeParse(valid).success, `refused: ${JSON.stringify(valid)}`);
        for (const document of damaged(valid)) {
          const verdict = theirs(document);
          const { success, error } = ours.safeParse(document);
          if (success !== verdict)
            assert.fail(`seed ${SEED}: ours says ${success}: ${error?.message ?? JSON.stringify(theirs.errors)}`);
          counts[verdict]++;
        }
      }
      assert.ok(counts.true > 0 && counts.false > 0);
      return `${counts.true} valid and ${counts.false} invalid documents`;
    });
  }

  await check("the example in the MiRuntime schema loads as it stands, and its run gives valid contracts", async () => {
    const validate = published("miruntime-contract.json");
    const [example] = validate.schema.examples;
    const folder = mkdtempSync(join(tmpdir(), "remit-conformance-"));
    try {
      writeFileSync(join(folder, "remit.json"), JSON.stringify(example));
      await using remit = await openRemit({ config: join(folder, "remit.json"), home: join(folder, "home") });
      const run = await remit.startRun();
      assert.equal((await run.call({ tool: "repository.read", args: {} }, () => "text")).status, "done");
      assert.equal((await run.call({ tool: "deployment", args: {} }, assert.fail)).status, "denied");
      for (const contract of [await run.contract(), await run.finish()]) {
        assert.ok(validate(contract), JSON.stringify(validate.errors));
        assert.deepEqual([contract.intent, contract.authority], [example.intent, example.authority]);
      }
    } finally {
      rmSync(folder, { recursive: true });
    }
  });
}
