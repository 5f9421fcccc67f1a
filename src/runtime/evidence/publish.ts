// Putting a tree head where whoever can change the store cannot change it.
import { appendFileSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf, RemitError } from "../../formats/errors.ts";
import { readTreeHeads, type TreeHead } from "../../ledger/tree-head.ts";
import type { Core } from "../core.ts";
import { checkKeptHeads, signTreeHead } from "./tree-heads.ts";

const POST_TIMEOUT_MS = 5000;

async function post(url: string, { text }: TreeHead): Promise<void> {
  const token = process.env.REMIT_TREE_HEAD_TOKEN;
  const headers = { "content-type": "text/plain; charset=utf-8", ...(token && { authorization: `Bearer ${token}` }) };
  const signal = AbortSignal.timeout(POST_TIMEOUT_MS);
  const response = await fetch(url, { method: "POST", body: text, headers, redirect: "manual", signal });
  await response.body?.cancel();
  if (!response.ok) throw new Error(`it answered ${response.status}`);
}

async function append(core: Core, path: string, head: TreeHead): Promise<void> {
  const text = existsSync(path) ? readFileSync(path, "utf8") : "";
  const earlier = text.trim() === "" ? [] : readTreeHeads(text);
  if (!earlier) throw new Error("it holds something other than tree heads");
  const last = earlier.findLast(({ origin }) => origin === head.origin);
  // Another process may have published since this head was signed.
  if (last) await checkKeptHeads(core.store, last.size > head.size ? await signTreeHead(core) : head, last.text);
  if (last && last.size >= head.size) return;
  mkdirSync(dirname(path), { recursive: true });
  appendFileSync(path, `${text === "" || text.endsWith("\n") ? "" : "\n"}${head.text}\n`, { flush: true });
}

/** `to` is a URL to POST to, or a file to append to. A file's last head must be one that the log still extends. */
export async function publishTreeHead(core: Core, to: string): Promise<TreeHead> {
  const head = await signTreeHead(core);
  try {
    await (/^https?:\/\//i.test(to) ? post(to, head) : append(core, to, head));
    return head;
  } catch (error) {
    if (error instanceof RemitError) throw error;
    const why = messageOf((error as Error).cause ?? error);
    throw new RemitError("UNAVAILABLE", `the tree head could not be published to ${to}: ${why}`, { cause: error });
  }
}
