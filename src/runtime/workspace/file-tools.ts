// The workings of the file tools. Each acts on the very path that was decided, or not at all.
import { basename, dirname, join, resolve } from "node:path";
import { expandHome } from "../../config/home.ts";
import { codeOf, messageOf } from "../../formats/errors.ts";
import { plural, quote } from "../../formats/text.ts";
import { maskOutput } from "../../policy/data-classes/index.ts";
import { realPath } from "../../policy/resolve-path.ts";
import { textOf } from "../../tools/workspace/diff.ts";
import { Draft } from "../../tools/workspace/draft.ts";
import { Git } from "../../tools/workspace/git.ts";
import { fromRaw, isBelow, nameOf, type RawPath, statsOf, toRaw } from "../../tools/workspace/raw-path.ts";
import { type Query, searchTree } from "../../tools/workspace/search.ts";
import { applyEdit, type Edit, partOf } from "../../tools/workspace/text-edit.ts";
import { DraftedTree, Tree } from "../../tools/workspace/tree.ts";
import { vaultFolder } from "../../tools/workspace/vault.ts";
import type { ProvidedContext } from "../provided.ts";
import { ToolError } from "../types.ts";
import { withVault } from "./place.ts";
import { isHidden, mayChange, type Working } from "./staging.ts";
import { drafts } from "./tools.ts";

type Named = { path: string };

export function withTree<Result>({ seat, policies }: Working, work: (tree: Tree) => Result | Promise<Result>) {
  if (!policies.some(drafts)) return work(new Tree());
  return withVault(seat, (vault) => work(new DraftedTree(new Draft(vault, seat.frame.doc.family))));
}

const workspaceOf = ({ seat }: Working) => seat.frame.policy.document.workspace;

/** Runs `work` on the call's path, and words any failure for the model. */
async function onPath(context: ProvidedContext, work: (tree: Tree, path: RawPath) => string | Promise<string>) {
  const use = context.action.acts[0]?.paths.find(({ guessed }) => !guessed);
  try {
    // Git runs what its hooks and config say, with the user's rights, and no undo takes that back.
    if (use?.access === "write" && /[\\/]\.git(?:[\\/]|$)/i.test(use.path.replace(workspaceOf(context), ""))) {
      throw new Error("the file tools change nothing in .git");
    }
    return await withTree(context, (tree) => work(tree, toRaw(use?.path ?? workspaceOf(context))));
  } catch (error) {
    const cause = codeOf(error) === "ELOOP" ? "it has just become a symbolic link" : messageOf(error);
    throw new ToolError(`${quote(use?.given ?? ".")}: ${cause}`);
  }
}

function readText(tree: Tree, path: RawPath): string {
  const kind = tree.kindOf(path);
  if (kind !== "file") throw new Error(kind ? "it is not a regular file" : "there is no such file");
  const text = textOf(tree.read(path));
  if (text === undefined) throw new Error("it is not UTF-8 text");
  return text;
}

/** A whole text is masked before any part is taken from it: a part of a secret would not be known for one. */
const maskText = ({ policies }: Working, text: string) =>
  policies.reduce((shown, policy) => maskOutput(policy, shown) as string, text);

const staged = ({ policies }: Working) => (policies.some(drafts) ? " in the draft" : "");

export function read({ offset, limit }: { offset?: number; limit?: number }, context: ProvidedContext) {
  return onPath(context, (tree, path) => {
    if (tree.kindOf(path) !== "folder") return partOf(maskText(context, readText(tree, path)), offset, limit);
    const entries = tree.list(path).filter((entry) => !isHidden(context, entry.path));
    const names = entries.map((entry) => `${fromRaw(nameOf(entry.path))}${entry.isFolder ? "/" : ""}\n`);
    return names.length === 0 ? "[The folder is empty.]" : partOf(names.sort().join(""), offset, limit);
  });
}

export function search(query: Query, context: ProvidedContext) {
  const workspace = toRaw(workspaceOf(context));
  const git = new Git(vaultFolder({ home: context.seat.core.home, workspace: workspaceOf(context) }), workspace);
  const ignored = (paths: RawPath[]) =>
    git.ignored(paths.filter((path) => isBelow(path, workspace))).catch(
      // Without git, the one folder that would drown every search is still left out.
      () => new Set(paths.filter((path) => nameOf(path) === "node_modules")),
    );
  return onPath(context, (tree, path) => {
    if (!tree.kindOf(path)) throw new Error("there is no such file or folder");
    return searchTree(path, query, {
      tree,
      workspace,
      ignored,
      isHidden: (entry) => isHidden(context, entry),
      mask: (text) => maskText(context, text),
      signal: context.signal,
    });
  });
}

export function write({ path: given, content }: Named & { content: string }, context: ProvidedContext) {
  return onPath(context, (tree, path) => {
    const kind = given.endsWith("/") ? "folder" : tree.kindOf(path);
    if (kind && kind !== "file") throw new Error(kind === "folder" ? "it is a folder" : "it is not a regular file");
    const bytes = Buffer.from(content);
    tree.write(path, bytes);
    return `Wrote ${plural(bytes.length, "byte")} to ${given}${staged(context)}.`;
  });
}

export function edit(args: Named & Edit, context: ProvidedContext) {
  return onPath(context, (tree, path) => {
    const old = readText(tree, path);
    // The passage must be one that the agent could see, or success and failure would tell it what is masked.
    const { count } = applyEdit(maskText(context, old), args);
    const edited = applyEdit(old, args);
    if (edited.count !== count) throw new Error("oldText is also in a masked value; give more around it");
    tree.write(path, Buffer.from(edited.text));
    return `Replaced ${plural(count, "passage")} of ${args.path}${staged(context)}.`;
  });
}

export function remove({ path: given }: Named, context: ProvidedContext) {
  return onPath(context, (tree, decided) => {
    // The decision was about where a link leads, but it is the link that goes.
    const spelt = resolve(workspaceOf(context), context.cwd ?? "", expandHome(given));
    const entry = toRaw(join(realPath(dirname(spelt)), basename(spelt)));
    const path = statsOf(entry)?.isSymbolicLink() ? entry : decided;
    if (path !== decided && !mayChange(context, path)) throw new Error("it is a link that may not be changed");
    const kind = tree.kindOf(path);
    if (!kind) throw new Error("there is no such file");
    if (kind === "folder" && tree.list(path).length > 0) throw new Error("the folder is not empty");
    tree.remove(path);
    return `Deleted ${given}${staged(context)}.`;
  });
}
