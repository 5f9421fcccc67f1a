// What the suites in suites/ share.
import { generateKeyPairSync, sign } from "node:crypto";
import { closeSync, fdatasyncSync, mkdtempSync, openSync, realpathSync, rmSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

export const REMIT = resolve(import.meta.dirname, "../dist/remit.js");

const SCRATCH = realpathSync(mkdtempSync(join(process.env.BENCH_DIR ?? tmpdir(), "remit-bench-")));
process.once("exit", () => rmSync(SCRATCH, { recursive: true, force: true }));

/** A scratch folder, removed when the process ends. BENCH_DIR chooses the disk. */
export const scratch = () => mkdtempSync(join(SCRATCH, "part-"));

export const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)];
export const median = (values) => percentile(values, 0.5);

/**
 * Microseconds an operation for each contender, as the median of several rounds. A contender does `count` operations.
 * They take turns, so that a busy moment of the machine falls on all alike; the first round only warms up.
 */
export async function race(contenders, count, rounds = 5) {
  const times = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = 0; round <= rounds; round++) {
    for (const [name, work] of Object.entries(contenders)) {
      const startMs = performance.now();
      await work(count);
      if (round > 0) times[name].push(((performance.now() - startMs) * 1000) / count);
    }
  }
  return Object.fromEntries(Object.entries(times).map(([name, values]) => [name, median(values)]));
}

/** The floor for durable receipts, as a contender: sign a kilobyte, append it to a file, sync. */
export function plainAppend() {
  const { privateKey } = generateKeyPairSync("ed25519");
  const path = join(scratch(), "plain.log");
  const entry = Buffer.alloc(1000, "x");
  return (count) => {
    const file = openSync(path, "a");
    for (let done = 0; done < count; done++) {
      writeSync(file, Buffer.concat([entry, sign(null, entry, privateKey)]));
      fdatasyncSync(file);
    }
    closeSync(file);
  };
}

export const perSecond = (micros) => `${Math.round(1e6 / micros).toLocaleString("en")}/s`;
export const time = (micros) =>
  micros < 1000 ? `${+micros.toPrecision(3)} µs` : `${+(micros / 1000).toPrecision(3)} ms`;

/** Prints one line. With a `ratio` and `atLeast` or `atMost`, it says whether the target is met. */
export function row({ work, ours, against = "", ratio, atLeast, atMost }) {
  const bound = atLeast ?? atMost;
  const met = atLeast === undefined ? ratio <= atMost : ratio >= atLeast;
  const verdict =
    bound === undefined ? "" : `target ${atLeast === undefined ? "≤" : "≥"} ${bound}x: ${met ? "met" : "MISSED"}`;
  const cells = [
    work.padEnd(50),
    ours.padStart(12),
    ` ${against}`.padEnd(36),
    (ratio ? `${ratio.toFixed(2)}x` : "").padStart(7),
    verdict,
  ];
  console.log(cells.join(" ").trimEnd());
}
