// An auditor with one public key and one tree head checks an export, then copies from which something was taken.
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openRemit, verifyPath } from "remit-runtime";

const folder = mkdtempSync(join(tmpdir(), "remit-audit-"));
process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
await using remit = await openRemit({ config: join(import.meta.dirname, "remit.yaml"), home: join(folder, "home") });

for (const [order, cents] of [
  ["A-1", 4200],
  ["A-2", 90000],
] as const) {
  const run = await remit.startRun({ runId: order });
  await run.call({ tool: "refund", args: { order, cents, address: "17 Marmalade Lane" } }, () => "paid");
  await run.finish();
}

// All that the auditor keeps.
const trusted = { keys: (await remit.keys.export()).pem, treeHeads: [(await remit.log.treeHead()).text] };

async function audit(what: string, path: string) {
  const { ok, receipts, problems } = await verifyPath(path, trusted);
  console.log(`${what.padEnd(32)} ${ok ? `verified, ${receipts} receipts` : `FAILS: ${problems[0]?.message}`}`);
}

const { out } = await remit.export({ from: "2020-01-01", out: join(folder, "export") });
await audit("The export", out);

const edits: [string, string, (text: string) => string][] = [
  ["Without the second run", "receipts.jwt", (text) => text.split("\n").slice(0, 4).join("\n")],
  ["With a nicer spreadsheet", "receipts.csv", (text) => text.replace("90000", "900")],
];
for (const [what, file, edit] of edits) {
  const copy = mkdtempSync(join(folder, "copy-"));
  cpSync(out, copy, { recursive: true });
  writeFileSync(join(copy, file), edit(readFileSync(join(copy, file), "utf8")));
  await audit(what, copy);
}

await remit.erase("A-1", { by: "dana" });
await audit("After erasing an address", (await remit.export({ from: "2020-01-01", out: join(folder, "later") })).out);
