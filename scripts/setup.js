// Brings a checkout up to date. Plain JavaScript, because it runs on the system's Node, before Node 24 is installed.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

function newestIn(folder) {
  if (!existsSync(folder)) return 0;
  const names = readdirSync(folder, { recursive: true });
  return names.reduce((newest, name) => Math.max(newest, changedAt(join(folder, name))), 0);
}

function npm(note, ...args) {
  console.error(note);
  const options = { encoding: "utf8", stdio: ["ignore", "pipe", "pipe"], shell: process.platform === "win32" };
  const { status, stdout, stderr } = spawnSync("npm", args, options);
  if (status === 0) return;
  console.error(stdout, stderr);
  process.exit(1);
}

if (changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json")) {
  npm("Installing dependencies...", "ci", "--include=dev", "--ignore-scripts=false");
} else if (changedAt("dist/types/index.d.ts") < Math.max(...["src", "console", "scripts"].map(newestIn))) {
  npm("Building...", "run", "build");
}
