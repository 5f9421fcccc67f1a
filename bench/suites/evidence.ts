// Verifying, sequencing and exporting. BENCH_RECEIPTS sets the length of the run: 1000000 takes some minutes and 8 GB.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { createPublicKey, verify } from "node:crypto";
import { createReadStream, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { openRemit } from "remit-runtime";
import { median, perSecond, REMIT, row, scratch, time } from "../measure.ts";

const count = Number(process.env.BENCH_RECEIPTS ?? 100_000);
const folder = scratch();
const home = join(folder, "home");
const label = count.toLocaleString("en");

/** Runs a command in a process of its own, start-up included. Returns its time and its peak memory. */
function command(...args) {
  const peak = "data:text/javascript,process.on('exit',()=>console.error(process.resourceUsage().maxRSS))";
  const startMs = performance.now();
  const { status, stdout, stderr } = spawnSync(process.execPath, ["--import", peak, REMIT, ...args, "--home", home], {
    cwd: folder,
    encoding: "utf8",
  });
  assert.equal(status, 0, stdout + stderr);
  return {
    micros: (performance.now() - startMs) * 1000,
    memory: `${Math.round(Number(stderr.trim().split("\n").at(-1)) / 1024)} MB`,
  };
}

const config = {
  workspace: folder,
  contract: { authority: { allowedTools: ["look"] } },
  tools: { look: { effect: "read" } },
};
const remit = await openRemit({ config, home });
await (await remit.startRun({ runId: "short" })).finish();
const run = await remit.startRun({ runId: "long" });
let made = 2;
const caller = async () => {
  while (made++ < count) await run.call({ tool: "look", args: { made } }, () => "seen");
};
await Promise.all(Array.from({ length: 64 }, caller));
await run.finish();
const { pem } = await remit.keys.export();
writeFileSync(join(folder, "root.pem"), pem);
await remit.close();

const sequenced = command("log");
row({
  work: `remit log, with ${label} receipts to sequence`,
  ours: perSecond(sequenced.micros / count),
  against: sequenced.memory,
});
const exported = command("export", "long", "--out", "long");
row({ work: `remit export, ${label} receipts`, ours: perSecond(exported.micros / count), against: exported.memory });

const sample = [];
for await (const line of createInterface(createReadStream(join(folder, "long/receipts.jwt")))) {
  const dot = line.lastIndexOf(".");
  if (sample.push([Buffer.from(line.slice(0, dot)), Buffer.from(line.slice(dot + 1), "base64url")]) === 5000) break;
}
const key = createPublicKey(pem);
function floor() {
  const startMs = performance.now();
  for (const [signed, signature] of sample) assert.ok(verify(null, signed, key, signature));
  return ((performance.now() - startMs) * 1000) / sample.length;
}

function verifying(what, path, rounds, atLeast?) {
  const taken = Array.from({ length: rounds }, () => ({
    loop: floor(),
    ...command("verify", path, "--key", "root.pem"),
  }));
  const loop = median(taken.map((round) => round.loop));
  const micros = median(taken.map((round) => round.micros)) / count;
  const against = `${taken[0].memory}; crypto.verify ${perSecond(loop)}`;
  row({ work: `remit verify, ${what} of ${label}`, ours: perSecond(micros), against, ratio: loop / micros, atLeast });
}
verifying("a chain", "long/receipts.jwt", count > 200_000 ? 1 : 3, 2.5);
verifying("a whole export", "long", 1);

row({ work: "remit export, a short run in that log", ours: time(command("export", "short", "--out", "short").micros) });
row({ work: "remit verify, that export", ours: time(command("verify", "short", "--key", "root.pem").micros) });
for (const name of ["replay", "erase"]) {
  const { micros, memory } = command(name, "long");
  row({ work: `remit ${name}, ${label} receipts`, ours: perSecond(micros / count), against: memory });
}
