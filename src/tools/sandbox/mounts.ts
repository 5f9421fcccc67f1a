// Consequences of how the sandbox closes paths on Linux, where each is a mount.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, relative } from "node:path";
import { isWithin } from "../../policy/resolve-path.ts";
import { type Confinement, shellWord } from "./confine.ts";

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

/**
 * Git takes a tracked file that is hidden for a device, or in a hidden folder for deleted, and would commit that. These
 * scripts mark such files skip-worktree in the index, and unmark those that `list` names. Both are for the sandbox:
 * outside it, git would run what a command has left in the repository.
 */
export function trackedMarks({ workspace, cwd, hidden, writable }: Confinement, temp: string) {
  const paths = hidden.filter((path) => path !== cwd && isWithin(path, cwd)).map((path) => relative(cwd, path));
  const canCommit = cwd === workspace && writable.includes(cwd) && existsSync(join(cwd, ".git"));
  if (process.platform !== "linux" || !canCommit || paths.length === 0) return undefined;
  const list = join(temp, ".hidden-from-git");
  const file = shellWord(list);
  // Another git may hold the index's lock for a moment.
  const update = (flag: string) =>
    `for _ in 1 2 3 4 5; do git update-index ${flag} -z --stdin <${file} 2>/dev/null && break; sleep 0.2; false; done`;
  const tracked = `git --literal-pathspecs ls-files -z -t -- ${paths.map(shellWord).join(" ")} 2>/dev/null`;
  const unmarked = `while read -r -d '' tag path; do [ "$tag" = H ] && printf '%s\\0' "$path"; done`;
  const warn = (text: string) => `echo ${shellWord(`remit: ${text}`)} >&2`;
  return {
    list,
    mark: `${tracked} | ${unmarked} >${file}
[ ! -s ${file} ] || ${update("--skip-worktree")} || ${warn("git's index is locked, so git sees denied files as changed")}`,
    unmark: `${update("--no-skip-worktree")} || ${warn("denied files are still marked in git's index; run `git update-index --no-skip-worktree` on those that `git ls-files -t` shows with S")}`,
  };
}
