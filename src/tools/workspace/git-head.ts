// Where the user's own repository stands. Its files are only read: running git there would run its config.
import { readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fromRaw } from "./raw-path.ts";
import type { Vault } from "./vault.ts";

function textAt(...parts: string[]): string | undefined {
  try {
    return statSync(join(...parts)).isFile() ? readFileSync(join(...parts), "utf8").trim() : undefined;
  } catch {
    return undefined;
  }
}

/** `COMMIT BRANCH`, either of which may be empty. Undefined outside a repository. */
function headOf(folder: string): string | undefined {
  const own = resolve(folder, textAt(folder, ".git")?.replace("gitdir: ", "") ?? ".git");
  const head = textAt(own, "HEAD");
  if (head === undefined) return dirname(folder) === folder ? undefined : headOf(dirname(folder));
  // Both end up in a command that a person may paste, so only plain names are taken.
  const branch = /^ref: refs\/heads\/(\w[\w./+@-]*)$/.exec(head)?.[1];
  const common = resolve(own, textAt(own, "commondir") ?? "");
  const ref = `refs/heads/${branch}`;
  const packed = () =>
    textAt(common, "packed-refs")
      ?.split("\n")
      .find((line) => line.endsWith(` ${ref}`));
  const commit = branch === undefined ? head : (textAt(common, ref) ?? packed());
  return `${/^[0-9a-f]{40,64}/.exec(commit ?? "")?.[0].slice(0, 12) ?? ""} ${branch ?? ""}`;
}

export function noteHead(vault: Vault, stepId: string): void {
  vault.run("INSERT INTO facts VALUES (?, ?)", `head:${stepId}`, headOf(fromRaw(vault.root)) ?? null);
}

/** If HEAD has moved since a step began, says how to put it back without touching a file. */
export function movedHead(vault: Vault, stepId: string): string | undefined {
  const before = vault.value<string>("SELECT value FROM facts WHERE name = ?", `head:${stepId}`);
  const now = headOf(fromRaw(vault.root));
  if (before === undefined || now === undefined || before === now) return undefined;
  const [commit, branch] = before.split(" ");
  const steps = [
    branch && branch !== now.split(" ")[1] && `git symbolic-ref HEAD refs/heads/${branch}`,
    !branch && commit && `git update-ref --no-deref HEAD ${commit}`,
    commit && `git reset ${commit}`,
  ].filter(Boolean);
  const back = steps.length > 0 ? `; if the run made them, \`${steps.join(" && ")}\` goes back` : "";
  return `git's HEAD has moved since, and commits stay, so a push would still ship them${back}`;
}
