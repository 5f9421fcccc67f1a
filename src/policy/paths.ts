import { existsSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { basename, isAbsolute, relative, resolve, sep } from "node:path";
import picomatch from "picomatch";
import { CONFIG_NAMES } from "../config/file.ts";
import { expandHome } from "../config/home.ts";
import { type Policy, perPolicy } from "../config/policy.ts";
import { quote } from "../formats/text.ts";
import { ask, deny } from "./reasons.ts";
import { isWithin, realPath } from "./resolve-path.ts";
import type { PathUse, Place, Reason } from "./types.ts";

/** In `files.read` and `files.write`, the system's temporary folders. */
const TEMP = "$TMPDIR";

/** The folder that a glob starts from, and the rest of it. No folder means any depth. */
function anchored(glob: string, workspace: string, userFolder: string): [string | undefined, string] {
  const rest = glob.replace(/\/$/, "");
  if (rest.startsWith("~/")) return [userFolder, rest.slice(2)];
  if (isAbsolute(rest)) return ["", rest.slice(1)];
  if (rest.startsWith("**") || !rest.includes("/")) return [undefined, rest.replace(/^\*\*\//, "")];
  return [workspace, rest.replace(/^\.\//, "")];
}

/** Compiling a glob costs more than all else in a decision, so it waits for a path that holds the glob's plain text. */
function globTest(folder: string | undefined, rest: string): (path: string, lowered: string) => boolean {
  const pieces = /[[(\\]/.test(rest) ? [] : rest.toLowerCase().split(/\/?\*\*\/?|\{.*\}|[*?]/);
  const choices = /^[^{]*\{([^{}[(\\?]*)\}/.exec(rest.toLowerCase())?.[1]?.split(/,/) ?? [""];
  const oneOf = choices.map((choice) => (choice.includes("..") ? "" : (choice.split(/[*/]/)[0] ?? "")));
  const start = folder === undefined ? "**" : folder.replace(/[()[\]{}*?!+@]/g, "\\$&");
  let test: ((path: string) => boolean) | undefined;
  return (path, lowered) => {
    const holds = (piece: string) => lowered.includes(piece);
    if (!pieces.every(holds) || !oneOf.some(holds)) return false;
    test ??= picomatch(`${start}/${rest}{,/**}`, { dot: true, nocase: true });
    return test(path);
  };
}

/** As in .gitignore: a glob with no `/` matches at any depth, a folder's covers its files, and `!` makes an exception. */
function matcher(globs: readonly string[] = [], workspace: string, userFolder: string) {
  const place = (glob: string) => anchored(glob, workspace, userFolder);
  const listed = globs.filter((glob) => !glob.startsWith("!")).map(place);
  const tests = listed.map((glob) => globTest(...glob));
  const exceptions = globs.filter((glob) => glob.startsWith("!")).map((glob) => globTest(...place(glob.slice(1))));
  const matches = (path: string) => {
    const lowered = path.toLowerCase();
    return tests.some((test) => test(path, lowered)) && !exceptions.some((test) => test(path, lowered));
  };
  /** A file below `folder` that a glob names outright, from its own start or one of `roots`. No tree is walked. */
  const below = (folder: string, roots: string[]): string | undefined =>
    listed
      .flatMap(([start, rest]) => (start === undefined ? roots : [start]).map((root) => `${root}/${rest}`))
      .find((path) => isWithin(path, folder) && existsSync(path) && matches(path));
  return { matches, below };
}

/** The folders that a policy opens, and its tests for denied and protected files. */
export const fileRules = perPolicy(({ document: { files, workspace } }) => {
  const userFolder = realPath(homedir());
  const named = (list: string[] = []) =>
    list.filter((folder) => folder !== TEMP).map((folder) => realPath(resolve(workspace, expandHome(folder))));
  const temp = (list: string[] = []) =>
    list.includes(TEMP) ? [...new Set([tmpdir(), "/tmp", "/var/tmp"].map((folder) => realPath(folder)))] : [];
  /** A temporary folder is no scratch space where it holds the workspace or the user's own folder. */
  const isScratch = (path: string, folder: string) => {
    const entry = resolve(folder, relative(folder, path).split(sep)[0] ?? "");
    return isWithin(path, folder) && !isWithin(workspace, entry) && !isWithin(userFolder, entry);
  };
  const opens = (folders: string[], temporary: string[]) => (path: string) =>
    folders.some((folder) => isWithin(path, folder)) ||
    temporary.some((folder) => path === folder || isScratch(path, folder));
  const [toWrite, tempToWrite] = [[workspace, ...named(files.write)], temp(files.write)];
  const [toRead, tempToRead] = [
    [...toWrite, ...named(files.read)],
    [...tempToWrite, ...temp(files.read)],
  ];
  const denied = matcher(files.deny, workspace, userFolder);
  const guarded = matcher(files.protect, workspace, userFolder);
  return {
    writable: [...toWrite, ...tempToWrite],
    readable: [...toRead, ...tempToRead],
    temporary: tempToWrite,
    mayWrite: opens(toWrite, tempToWrite),
    mayRead: opens(toRead, tempToRead),
    isDenied: denied.matches,
    isProtected: guarded.matches,
    /** The workspace's own secrets do not count for a read, or no search of it would pass. */
    deniedBelow: (folder: string, reading: boolean) =>
      denied.below(folder, reading ? [userFolder] : [workspace, userFolder]),
    protectedBelow: (folder: string) => guarded.below(folder, [workspace, userFolder]),
  };
});

const shown = ({ given, path }: PathUse) => (given === path ? quote(path) : `${quote(given)} (${quote(path)})`);
const reachesBelow = ({ access, recursive }: PathUse) => recursive ?? access === "delete";

/** Remit's own files, which no contract and no approval opens. */
export function checkOwnFiles(use: PathUse, { home, configPath }: Place): Reason | undefined {
  const { path, given, access } = use;
  const holds = (inner: string) => reachesBelow(use) && isWithin(inner, path);
  if (isWithin(path, home) || holds(home)) {
    const message = `${shown(use)} reaches Remit's home, which no call may touch`;
    return deny("REMIT_PROTECTED", "home", message, { value: given, hint: "Name a path that does not include it" });
  }
  if (access === "read") return undefined;
  const named = [path, given].some((name) => CONFIG_NAMES.includes(basename(name).toLowerCase()));
  if (!named && path !== configPath && !(configPath && holds(configPath))) return undefined;
  const hint = named ? "Ask the user to change the config" : "Name the files or folders inside it instead";
  return deny("REMIT_PROTECTED", "config", `${shown(use)} would change Remit's config`, { value: given, hint });
}

export function checkPath(policy: Policy, use: PathUse): Reason | undefined {
  if (use.guessed) return undefined;
  const rules = fileRules(policy);
  const { path, given: value, access } = use;
  const reading = access === "read";
  // A listed name may be a link to a file of any other name.
  const spelt = resolve("/-", expandHome(value));
  const inner = (find: (folder: string, reading: boolean) => string | undefined) => {
    const found = reachesBelow(use) ? find(path, reading) : undefined;
    return found && `${shown(use)} holds ${quote(found)}, which`;
  };
  const secret = rules.isDenied(path) || rules.isDenied(spelt) ? shown(use) : inner(rules.deniedBelow);
  if (secret) {
    const hint = "Work without this file, or ask the user";
    return deny("PATH_DENIED", "files.deny", `${secret} may not be read or changed`, { value, hint });
  }
  const kept =
    !reading && (rules.isProtected(path) || rules.isProtected(spelt) ? shown(use) : inner(rules.protectedBelow));
  // Installing afresh is everyday work, but a hook that is gone blocks every call until a person brings it back.
  if (kept && access === "delete" && basename(path) === "node_modules" && !rules.isProtected(path)) {
    return ask("PATH_PROTECTED", "files.protect", `${kept} is protected, and must be installed again`, { value });
  }
  if (kept) {
    const hint = "Ask the user to change it";
    return deny("PATH_PROTECTED", "files.protect", `${kept} may not be changed`, { value, hint });
  }
  const emptiesTemp = !reading && reachesBelow(use) && rules.temporary.includes(path);
  if ((reading ? rules.mayRead : rules.mayWrite)(path) && !emptiesTemp) return undefined;
  const { workspace, files } = policy.document;
  const message = `${shown(use)} is outside the workspace ${quote(workspace)}`;
  if (files.outside === "ask") return ask("PATH_OUTSIDE_WORKSPACE", "workspace", message, { value });
  return deny("PATH_OUTSIDE_WORKSPACE", "workspace", message, { value, hint: "Use a path inside the workspace" });
}
