import { basename, isAbsolute, resolve } from "node:path";
import picomatch from "picomatch";
import { CONFIG_NAMES } from "../config/file.ts";
import { expandHome } from "../config/home.ts";
import { type Policy, perPolicy } from "../config/policy.ts";
import { quote } from "../formats/text.ts";
import { ask, deny } from "./reasons.ts";
import { isWithin, realPath } from "./resolve-path.ts";
import type { PathUse, Place, Reason } from "./types.ts";

/** As in .gitignore: a glob with no `/` matches at any depth, a folder's covers its files, and `!` makes an exception. */
function matcher(globs: readonly string[] | undefined, workspace: string): (path: string) => boolean {
  const compile = (list: string[]) => {
    const anchored = list.map(expandHome).map((glob) => {
      if (isAbsolute(glob) || glob.startsWith("**")) return glob;
      return glob.includes("/")
        ? `${workspace.replace(/[()[\]{}*?!+@]/g, "\\$&")}/${glob.replace(/^\.\//, "")}`
        : `**/${glob}`;
    });
    const patterns = anchored.map((glob) => `${glob.replace(/\/$/, "")}{,/**}`);
    return patterns.length > 0 ? picomatch(patterns, { dot: true, nocase: true }) : () => false;
  };
  const listed = compile(globs?.filter((glob) => !glob.startsWith("!")) ?? []);
  const excepted = compile(globs?.filter((glob) => glob.startsWith("!")).map((glob) => glob.slice(1)) ?? []);
  return (path) => listed(path) && !excepted(path);
}

/** The folders that a policy opens, and its tests for denied and protected files. */
export const fileRules = perPolicy(({ document: { files, workspace } }) => {
  const folders = (list: string[] = []) => list.map((folder) => realPath(resolve(workspace, expandHome(folder))));
  const writable = [workspace, ...folders(files.write)];
  return {
    writable,
    readable: [...writable, ...folders(files.read)],
    isDenied: matcher(files.deny, workspace),
    isProtected: matcher(files.protect, workspace),
  };
});

const shown = ({ given, path }: PathUse) => (given === path ? quote(path) : `${quote(given)} (${quote(path)})`);

/** Remit's own files, which no contract and no approval opens. */
export function checkOwnFiles(use: PathUse, { home, configPath }: Place): Reason | undefined {
  const { path, given, access } = use;
  const holds = (inner: string) => (access === "delete" || use.recursive) && isWithin(inner, path);
  if (isWithin(path, home) || holds(home)) {
    const message = `${shown(use)} reaches Remit's home, which no call may touch`;
    return deny("REMIT_PROTECTED", "home", message, { value: given, hint: "Name a path that does not include it" });
  }
  if (access === "read") return undefined;
  const named = [path, given].some((name) => CONFIG_NAMES.includes(basename(name).toLowerCase()));
  if (!named && path !== configPath && !(configPath && access === "delete" && holds(configPath))) return undefined;
  const hint = "Ask the user to change the config";
  return deny("REMIT_PROTECTED", "config", `${shown(use)} would change Remit's config`, { value: given, hint });
}

export function checkPath(policy: Policy, use: PathUse): Reason | undefined {
  if (use.guessed) return undefined;
  const { isDenied, isProtected, readable, writable } = fileRules(policy);
  const { path, given: value, access } = use;
  if (isDenied(path)) {
    const hint = "Work without this file, or ask the user";
    return deny("PATH_DENIED", "files.deny", `${shown(use)} may not be read or changed`, { value, hint });
  }
  if (access !== "read" && isProtected(path)) {
    const hint = "Ask the user to change it";
    return deny("PATH_PROTECTED", "files.protect", `${shown(use)} may not be changed`, { value, hint });
  }
  if ((access === "read" ? readable : writable).some((folder) => isWithin(path, folder))) return undefined;
  const { workspace, files } = policy.document;
  const message = `${shown(use)} is outside the workspace ${quote(workspace)}`;
  if (files.outside === "ask") return ask("PATH_OUTSIDE_WORKSPACE", "workspace", message, { value });
  return deny("PATH_OUTSIDE_WORKSPACE", "workspace", message, { value, hint: "Use a path inside the workspace" });
}
