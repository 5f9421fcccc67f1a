import assert from "node:assert/strict";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openRemit } from "remit-runtime";
import { canonicalJson } from "remit-runtime/formats";
import { checkConsistency, checkInclusion, verifyExport, verifyReceipts } from "remit-runtime/verify";
import { digestOf } from "../../src/ledger/bytes.ts";
import { entryMaterial } from "../../src/ledger/chain.ts";
import { didOf, readMultikey } from "../../src/ledger/did-key.ts";
import { busyRun, filesIn, jsonLines, linesOf, supportDesk } from "../../test/evidence/support.ts";
import { claimsOf } from "../../test/support/site.ts";

const bytes = (base64) => Buffer.from(base64 ?? "", "base64");

/** A period with a rotation, DIDs, a child, a stopped run, an erased one and an open one. */
async function richExport(folder) {
  const config = supportDesk({ workspace: folder, evidence: { issuer: "did:web:example.com" } });
  config.contract.intent.requestedBy = "did:web:example.com:dana";
  await using remit = await openRemit({ config, home: join(folder, "home"), databaseUrl: "" });
  const run = await busyRun(remit, "sealed");
  const child = await run.child({ intent: { objective: "Look it up" } });
  await child.call({ tool: "read_ticket", args: {}, protocolRefs: { ap2_mandate_type: "cart" } }, () => "found");
  await run.vouch({ host: "example.net" }, { by: "dana" });
  await run.resolve((await remit.unknownCalls())[0].callId, { outcome: "done", by: "dana" });
  await run.finish();
  await remit.keys.rotate();
  await (await busyRun(remit, "stopped")).stop({ by: "lee" });
  await remit.erase((await busyRun(remit, "erased")).id, { by: "dana" });
  await busyRun(remit, "open");
  const { out } = await remit.export({ from: "2020-01-01", out: join(folder, "out"), payloads: true });
  return { files: filesIn(out), keys: (await remit.keys.export()).pem };
}

export default async function ({ dir, check, published }) {
  const vector = (name) => readFileSync(join(dir, "vectors", name), "utf8");

  await check("TrustProof vectors", () => {
    const names = readdirSync(join(dir, "vectors/trustproof")).filter((name) => /^v\d+.*\.json$/.test(name));
    for (const name of names) {
      const { input, output, expected, ...given } = JSON.parse(vector(`trustproof/${name}`));
      assert.deepEqual([canonicalJson(input), canonicalJson(output)], [given.canonical_input, given.canonical_output]);
      const hashes = { input_hash: digestOf(canonicalJson(input)), output_hash: digestOf(canonicalJson(output)) };
      assert.deepEqual(hashes, { input_hash: expected.input_hash_hex, output_hash: expected.output_hash_hex }, name);
      const material = entryMaterial({ ...input, result: output, hashes }, canonicalJson);
      assert.equal(material, expected.canonical_event_material, name);
      assert.equal(digestOf(expected.prev_hash_hex + material), expected.entry_hash_hex, name);
      const did = given.envelope_extensions?.vc_profile.subject_did;
      if (did) assert.equal(didOf(readMultikey(did.slice("did:key:".length))), did);
    }
    assert.ok(names.length > 0);
    return `${names.length} cases`;
  });

  await check("both chains of the TrustProof SDK verify, and fail when damaged", async () => {
    const pem = vector("trustproof/issuer-a.pub.pem");
    const jwks = vector("trustproof/issuers.jwks.json");
    const outcome = async (receipts, keys) => (await verifyReceipts(receipts.join("\n"), { keys })).problems[0]?.code;
    const [one, two] = ["one-issuer", "two-issuers"].map((name) => linesOf(vector(`trustproof/chain-${name}.jwt`)));
    for (const [chain, keys] of [
      [one, pem],
      [one, jwks],
      [two, jwks],
    ]) {
      assert.equal(await outcome(chain, keys), undefined);
      assert.equal(await outcome(chain.slice(1), keys), "CHAIN_GENESIS_PREV_HASH_INVALID");
      assert.equal(await outcome(chain.toSpliced(2, 1), keys), "CHAIN_LINK_MISMATCH");
      assert.equal(
        await outcome(chain.with(1, chain[1].replace(/[^.]+$/, chain[0].split(".")[2])), keys),
        "INVALID_SIGNATURE",
      );
    }
    assert.equal(await outcome(two, pem), "INVALID_SIGNATURE");
    return `${one.length + two.length} receipts`;
  });

  const proofs = {
    inclusion: (one, proof) =>
      checkInclusion(bytes(one.leafHash), one.leafIdx, proof, { size: one.treeSize, root: bytes(one.root) }),
    consistency: (one, proof) =>
      checkConsistency({ size: one.size1, root: bytes(one.root1) }, proof, { size: one.size2, root: bytes(one.root2) }),
  };
  for (const [kind, holds] of Object.entries(proofs)) {
    await check(`RFC 6962 ${kind} vectors`, () => {
      const { cases } = JSON.parse(vector(`rfc6962-${kind}.json`));
      for (const one of cases) assert.equal(holds(one, (one.proof ?? []).map(bytes)), !one.wantErr, one.file);
      assert.ok(cases.some(({ wantErr }) => !wantErr));
      return `${cases.length} cases`;
    });
  }

  await check("every receipt, contract, message and event of an export fits its published schema", async () => {
    const folder = mkdtempSync(join(tmpdir(), "remit-conformance-"));
    const { files, keys } = await richExport(folder).finally(() => rmSync(folder, { recursive: true, force: true }));
    assert.deepEqual((await verifyExport(files, { keys })).problems, []);
    const parts = [
      ["receipts", "trustproof-claims.json", linesOf(files["receipts.jwt"]).map(claimsOf)],
      ["contracts", "miruntime-contract.json", jsonLines(files["contracts.jsonl"])],
      ["messages", "clawguard-message.json", jsonLines(files["messages.jsonl"])],
      ["events", "oap/cloudEvent.json#/$defs/cloudEvent", jsonLines(files["events.jsonl"])],
    ];
    for (const [name, schema, documents] of parts) {
      const fits = published(schema);
      assert.ok(documents.length > 0, name);
      for (const document of documents) assert.ok(fits(document), JSON.stringify([fits.errors, document]));
    }
    return parts.map(([name, , { length }]) => `${length} ${name}`).join(", ");
  });
}
