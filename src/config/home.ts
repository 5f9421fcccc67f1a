import { homedir } from "node:os";
import { join, resolve } from "node:path";

/** Replaces a leading `~` with the user's folder. */
export function expandHome(path: string): string {
  return path === "~" || path.startsWith("~/") ? homedir() + path.slice(1) : path;
}

/** Where Remit keeps its store and keys: the folder that is given, else `REMIT_HOME`, else the user's state folder. */
export function findHome(given?: string): string {
  const { REMIT_HOME, XDG_STATE_HOME, LOCALAPPDATA } = process.env;
  const named = given || REMIT_HOME;
  if (named) return resolve(expandHome(named));
  if (process.platform === "win32" && LOCALAPPDATA) return join(LOCALAPPDATA, "remit");
  return resolve(XDG_STATE_HOME || join(homedir(), ".local", "state"), "remit");
}
