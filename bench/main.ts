// Runs each suite in a process of its own. Arguments name suites; without any, all run.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { basename, join } from "node:path";

const here = import.meta.dirname;
const known = readdirSync(join(here, "suites")).map((file) => basename(file, ".ts"));
const suites = process.argv.length > 2 ? process.argv.slice(2) : known;
const unknown = suites.find((name) => !known.includes(name));
if (unknown) {
  console.error(`There is no suite "${unknown}". The suites: ${known.join(", ")}.`);
  process.exit(2);
}

if (!existsSync(join(here, "peers/node_modules"))) {
  console.error("Installing the peers...");
  const { status } = spawnSync("npm", ["ci", "--silent", "--ignore-scripts"], {
    cwd: join(here, "peers"),
    stdio: "inherit",
  });
  if (status !== 0) process.exit(1);
}

console.log(`Node ${process.versions.node}, ${availableParallelism()} cores of ${cpus()[0]?.model}`);
for (const name of suites) {
  console.log(`\n${name}`);
  const { status } = spawnSync(process.execPath, ["--expose-gc", join(here, "suites", `${name}.ts`)], {
    stdio: "inherit",
  });
  if (status !== 0) process.exitCode = 1;
}
