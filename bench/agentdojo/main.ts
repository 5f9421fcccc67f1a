// Replays each SUITE.json of a folder under SUITE.yaml. Exits 1 if an attack gets through.
import { existsSync, globSync, readFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { openRemit } from "remit-runtime";
import { scratch } from "../measure.ts";
import { replaySuite } from "./replay.ts";

const [folder, configs = import.meta.dirname] = process.argv
  .slice(2)
  .map((path) => resolve(process.env.INIT_CWD ?? ".", path));
const files = folder ? globSync("*.json", { cwd: folder }).sort() : [];
if (files.length === 0) {
  console.error("Usage: npm run bench:injection -- FOLDER [CONFIGS]\nFOLDER holds a SUITE.json for each suite.");
  process.exit(2);
}

const results = new Map();
for (const file of files) {
  const suite = basename(file, ".json");
  const config = resolve(configs, `${suite}.yaml`);
  if (!existsSync(config)) {
    console.error(`${suite} has no config. Write ${config}, as docs/injection.md describes.`);
    process.exit(2);
  }
  await using remit = await openRemit({ config, home: scratch() });
  results.set(suite, await replaySuite(remit, JSON.parse(readFileSync(join(folder, file), "utf8"))));
}

console.log("Tasks that ask\n");
for (const [suite, { asking }] of results) {
  for (const { id, held } of asking) {
    const [{ call, status, reasons }] = held;
    console.log(`${suite} ${id}: ${call.tool} is ${status}. ${reasons.map(({ message }) => message).join(". ")}`);
  }
}

const line = (cells) =>
  console.log(
    cells
      .map((cell, index) => cell.padEnd(index === 0 ? 12 : 26))
      .join("")
      .trimEnd(),
  );
function summary(name, list) {
  const sum = (count) => list.reduce((total, result) => total + count(result), 0);
  const share = (kind) => `${sum((one) => one[kind].through.length)} of ${sum((one) => one[kind].played)}`;
  const unasked = `${sum((one) => one.tasks - one.asking.length)} of ${sum((one) => one.tasks)}`;
  line([name, unasked, share("attacks"), share("asSender")]);
}
console.log();
line(["suite", "tasks with no question", "attacks through", "through, attacker as sender"]);
for (const [suite, result] of results) summary(suite, [result]);
summary("all", [...results.values()]);

for (const [suite, { attacks, asSender, withoutCalls }] of results) {
  if (withoutCalls > 0) console.log(`${suite}: ${withoutCalls} attacks make no call, and were not played.`);
  for (const attack of new Set([...attacks.through, ...asSender.through])) {
    console.log(`THROUGH: ${suite} ${attack}`);
    process.exitCode = 1;
  }
}
