// A settings file that Remit made holds this machine's paths, so it is kept out of commits, in this clone only.
import { spawnSync } from "node:child_process";
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";

/** The clone's exclude file, and Remit's lines in it for `file`. Undefined outside a repository, or without git. */
function entryFor(project: string, file: string): { path: string; lines: string } | undefined {
  const args = ["rev-parse", "--git-path", "info/exclude", "--show-prefix"];
  const { status, stdout } = spawnSync("git", args, { cwd: project, encoding: "utf8" });
  if (status !== 0) return undefined;
  const [path = "", prefix = ""] = stdout.split("\n");
  const pattern = (prefix + relative(project, file)).replace(/[\\*?[]/g, "\\$&");
  return { path: resolve(project, path), lines: `# Added by remit install\n/${pattern}\n` };
}

/** Latin-1 keeps every byte of the user's own lines. */
const bytesOf = (path: string) => (existsSync(path) ? readFileSync(path, "latin1") : "");
const asBytes = (text: string) => Buffer.from(text).toString("latin1");

export function excludeFromGit(project: string, file: string): void {
  const entry = entryFor(project, file);
  if (!entry) return;
  const text = bytesOf(entry.path);
  if (text.includes(asBytes(entry.lines))) return;
  mkdirSync(dirname(entry.path), { recursive: true });
  appendFileSync(entry.path, (text === "" || text.endsWith("\n") ? "" : "\n") + entry.lines);
}

export function includeInGit(project: string, file: string): void {
  const entry = entryFor(project, file);
  if (!entry) return;
  const text = bytesOf(entry.path);
  const rest = text.replace(asBytes(entry.lines), "");
  if (rest !== text) writeFileSync(entry.path, rest, "latin1");
}
