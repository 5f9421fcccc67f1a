// What a contract's `context.sources` mean.
import { type Policy, perPolicy } from "../config/policy.ts";
import type { ContextSource } from "../formats/contract.ts";
import { durationMs } from "../formats/duration.ts";
import { quote } from "../formats/text.ts";
import { deny } from "./reasons.ts";
import { isWithin, resolvePath } from "./resolve-path.ts";
import type { Action, Reason } from "./types.ts";

/** Any word but these two counts as sensitive, so that a misspelt one opens nothing. */
export const isSensitive = ({ classification }: ContextSource): boolean =>
  classification !== undefined && !/^(?:public|internal)$/i.test(classification.trim());

/** The file or folder of a source, and the table that its fragment names. Undefined for a source that is not local. */
export function locate({ document }: Policy, { uri }: ContextSource): { path: string; table?: string } | undefined {
  if (/^(?!file:)[a-z][a-z0-9+.-]+:/i.test(uri)) return undefined;
  const [place = "", fragment] = uri.split("#");
  try {
    const given = /^file:\//i.test(place) ? place : decodeURIComponent(place.replace(/^file:/i, ""));
    const [path = ""] = resolvePath(given, document.workspace);
    return fragment ? { path, table: decodeURIComponent(fragment) } : { path };
  } catch {
    return undefined;
  }
}

export type Scope = { kind: "subject" | "principal" | "files"; pattern: string } | { kind: "label" };

/** `subject:GLOB` and `principal:GLOB` say whose runs are served, a glob says which files; other words are a label. */
export function scopeOf({ scope }: ContextSource): Scope {
  const [, kind, pattern = ""] = /^(subject|principal|files):\s*(.+)$/.exec(scope) ?? [];
  if (kind) return { kind: kind as "subject", pattern };
  return scope.includes("*") ? { kind: "files", pattern: scope } : { kind: "label" };
}

/** The files and folders that only the data broker may read, with SQLite's side files. */
export const sensitivePaths = perPolicy((policy) =>
  policy.contract.context.sources.filter(isSensitive).flatMap((source) => {
    const path = locate(policy, source)?.path;
    return path === undefined ? [] : [path, `${path}-wal`, `${path}-journal`];
  }),
);

const credentialPaths = perPolicy(({ document: { credentials = {}, workspace } }) =>
  Object.values(credentials).flatMap(({ file }) => (file === undefined ? [] : resolvePath(file, workspace))),
);

/** Remit's own search and sandbox leave a sensitive source out, so they may work on the folder that holds it. */
const SKIPS_SOURCES = /^(?:repository|sandbox)\./;

/** Denies paths that go around the data broker or the executor: to a sensitive source, or a credential's file. */
export function checkClosedFiles(policy: Policy, { acts, tool }: Action, reasons: Reason[]): void {
  for (const { path, given: value, guessed, access, recursive } of acts.flatMap((act) => act.paths)) {
    // The broker's own arguments only look like paths.
    if (guessed && tool.startsWith("context.")) continue;
    // Moving a folder counts as deleting it, and would put the source under a name that nothing guards.
    const whole = !guessed && (access === "delete" || (access === "read" && recursive && !SKIPS_SOURCES.test(tool)));
    if (sensitivePaths(policy).some((source) => isWithin(path, source) || (whole && isWithin(source, path)))) {
      const message = `${quote(value)} reaches a sensitive source, which only the data broker reads`;
      const hint = "Ask context.query about it, or name a path that does not include it";
      reasons.push(deny("SENSITIVE_SOURCE", "context.sources", message, { value, hint }));
    }
    if (credentialPaths(policy).includes(path)) {
      const hint = "Work without it; the tools that need it are given it";
      reasons.push(deny("PATH_DENIED", "credentials", `${quote(value)} holds a credential`, { value, hint }));
    }
  }
}

/** The terms on sources that are free text, for `evidence.unresolvedUncertainty`. */
export function uncheckedSourceTerms({ contract: { context } }: Policy): string[] {
  const { sources, freshnessPolicy } = context;
  const labels = sources.filter((source) => scopeOf(source).kind === "label");
  const notes = labels.map(({ sourceId, scope }) => `Scope of the source ${sourceId} not checked: ${scope}`);
  if (freshnessPolicy !== undefined && Number.isNaN(durationMs(freshnessPolicy))) {
    notes.push(`Freshness policy not checked, as it is no ISO 8601 duration: ${freshnessPolicy}`);
  }
  return notes;
}
