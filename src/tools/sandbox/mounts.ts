// Two consequences of how the sandbox closes paths on Linux, where each is a mount.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, relative } from "node:path";
import { isWithin } from "../../policy/resolve-path.ts";
import type { Confinement } from "./confine.ts";

/** A folder that is opened for reading would cover a writable one within it, so its other entries are opened instead. */
export function besideWritable(folder: string, writable: readonly string[]): string[] {
  if (writable.some((open) => isWithin(folder, open))) return [];
  if (!writable.some((open) => isWithin(open, folder))) return [folder];
  return readdirSync(folder).flatMap((name) => besideWritable(join(folder, name), writable));
}

/** What the sandbox always closes in the working folder, whether or not it exists. */
const ALWAYS_CLOSED =
  ".bashrc .bash_profile .zshrc .zprofile .profile .gitconfig .gitmodules .ripgreprc .mcp.json .vscode .idea .claude .claude/commands .claude/agents";

/** A hidden or absent file is a device inside, on which `git add -A` fails. These variables have git pass over them. */
export function gitVariables({ cwd, hidden, frozen }: Confinement, temp: string): Record<string, string> {
  if (process.platform !== "linux" || !existsSync(join(cwd, ".git"))) return {};
  const absent = [...frozen, ...ALWAYS_CLOSED.split(" ").map((name) => join(cwd, name))].filter(
    (path) => !existsSync(path),
  );
  const patterns = [...hidden, ...absent].flatMap((path) =>
    path !== cwd && isWithin(path, cwd) ? `/${relative(cwd, path).replace(/[*?[\\]/g, "\\$&")}` : [],
  );
  const named = spawnSync("git", ["config", "--global", "--path", "core.excludesFile"], {
    cwd: temp,
    encoding: "utf8",
  }).stdout;
  const own = named?.trim() || join(homedir(), ".config/git/ignore");
  const file = join(temp, ".gitignore-of-the-sandbox");
  writeFileSync(file, `${existsSync(own) ? readFileSync(own, "utf8") : ""}\n${patterns.join("\n")}\n`);
  return { GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: "core.excludesFile", GIT_CONFIG_VALUE_0: file };
}
