// All doors at once on one store: memory and descriptors must stay flat, no process may be left, every chain must verify.
// Usage: node bench/soak.ts [MINUTES]. It reads /proc, so it needs Linux.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { DOORS, makePlace, textOf } from "./doors.ts";
import { median } from "./measure.ts";

const SAMPLES = 40;
const durationMs = Number(process.argv[2] ?? 10) * 60_000;
const place = makePlace();
const doors = Object.fromEntries(
  await Promise.all(Object.entries(DOORS).map(async ([name, open]) => [name, await open(place)])),
);
const endMs = Date.now() + durationMs;
const calls = {};

async function work(name, step, pauseMs) {
  for (let n = 0; Date.now() < endMs; n++) {
    await step(n);
    calls[name] = (calls[name] ?? 0) + 1;
    await sleep(pauseMs);
  }
}

const remit = await place.open();

/** A short run whose one call waits for a person at the command line. */
async function approvedRun() {
  const run = await remit.startRun();
  const onPending = ({ approvalId }) => place.cli("approve", approvalId);
  assert.equal((await run.call({ tool: "release" }, () => "ok", { waitMs: 60_000, onPending })).status, "done");
  await run.finish();
}

const watched = Object.entries(doors).filter(([, { pid }]) => pid);
const samples = Object.fromEntries(watched.map(([name]) => [name, []]));

async function sample() {
  for (const [name, { pid }] of watched) {
    const megabytes = /RssAnon:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] / 1024;
    samples[name].push({ megabytes, descriptors: readdirSync(`/proc/${pid}/fd`).length });
  }
}

await Promise.all([
  ...Object.entries(doors).flatMap(([name, door]) => {
    const step = (n) => door.call(n % 4 ? "look" : "send", textOf(n % 50 ? 100 : 100_000));
    return name === "hook" ? [work(name, step, 500)] : [work(name, step, 20), work(name, step, 20)];
  }),
  work("approved runs", approvedRun, 2000),
  work("samples", sample, durationMs / SAMPLES),
]);

const children = watched.flatMap(([, { pid }]) =>
  readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean),
);
for (const door of Object.values(doors)) await door.close();
await remit.close();
console.log(calls);

for (const [name, taken] of Object.entries(samples)) {
  const third = Math.floor(taken.length / 3);
  const [middle, last] = [taken.slice(third, 2 * third), taken.slice(2 * third)].map((part) => ({
    megabytes: Math.round(median(part.map(({ megabytes }) => megabytes))),
    descriptors: median(part.map(({ descriptors }) => descriptors)),
  }));
  console.log(
    `${name}: ${middle.megabytes} MB and ${middle.descriptors} descriptors in the middle third, ${last.megabytes} and ${last.descriptors} in the last`,
  );
  if (last.megabytes > middle.megabytes * 1.15 || last.descriptors > middle.descriptors + 4) process.exitCode = 1;
}

await sleep(1000);
assert.deepEqual(
  children.filter((pid) => existsSync(`/proc/${pid}`)),
  [],
  "processes were left behind",
);
await place.cli("export", "--from", "2000-01-01", "--out", join(place.root, "all"));
console.log((await place.cli("verify", join(place.root, "all"))).trim());
