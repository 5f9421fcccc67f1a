// Fetches one page as text.
import type { IncomingMessage } from "node:http";
import { MIMEType } from "node:util";
import { RemitError } from "../../formats/errors.ts";
import { VERSION } from "../../formats/version.ts";
import { type GuardedRequest, guardedRequest } from "./address-guard.ts";

export type Page = { url: string; status: number } & ({ redirect: string } | { contentType: string; text: string });

const BYTES_MAX = 10 * 1024 * 1024;
const REDIRECTS_MAX = 5;
const TEXTUAL = /^text\/|json|xml|javascript|yaml|toml/;
const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", "#x27": "'", nbsp: " " };

/** Leaves a page's words and link targets, which are most of what a model needs and a small part of its tokens. */
function wordsOf(html: string): string {
  return html
    .replace(/<!--[\s\S]*?(?:-->|$)|<(script|style|svg)\b[\s\S]*?(?:<\/\1>|$)/gi, "")
    .replace(/<(\/?)([a-z!]\w{0,15})([^<>]*)>/gi, (_tag, closing: string, name: string, attributes: string) => {
      const link = name === "a" && /\bhref="([^"#][^"]*)"/.exec(attributes)?.[1];
      if (link) return `(${link}) `;
      return /^(?:p|div|br|li|tr|h\d|pre|title)$/i.test(name) ? "\n" : closing && /^t[dh]$/i.test(name) ? "\t" : "";
    })
    .replace(/&(#?\w{2,4});/g, (entity, name: string) =>
      Object.hasOwn(ENTITIES, name) ? (ENTITIES[name] as string) : entity,
    )
    .replace(/\n\s*\n/g, "\n\n")
    .trim();
}

async function readText(response: IncomingMessage): Promise<{ contentType: string; text: string }> {
  const { essence, params } = new MIMEType(response.headers["content-type"] || "text/plain");
  if (!TEXTUAL.test(essence)) throw new RemitError("INVALID_INPUT", `the page is ${essence}, not text`);
  const decoder = new TextDecoder(params.get("charset") ?? "utf-8");
  let text = "";
  let bytes = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes > BYTES_MAX) throw new RemitError("LIMIT_EXCEEDED", "the page is larger than 10 MiB");
    text += decoder.decode(chunk, { stream: true });
  }
  text += decoder.decode();
  return { contentType: essence, text: essence === "text/html" ? wordsOf(text) : text };
}

/** A redirect to another origin is returned, not followed: the new URL has to pass the contract by itself. */
export async function fetchPage(
  first: URL,
  options: GuardedRequest,
  headersFor: (url: URL) => Record<string, string>,
): Promise<Page> {
  const headers = {
    "user-agent": `remit/${VERSION}`,
    accept: "text/markdown, text/*, application/json",
  };
  for (let url = first, redirects = 0; ; redirects++) {
    const response = await guardedRequest(url, { ...options, headers: { ...headers, ...headersFor(url) } });
    try {
      const {
        statusCode: status = 0,
        headers: { location },
      } = response;
      const next = status >= 300 && status < 400 && location ? URL.parse(location, url.href) : null;
      if (!next) return { url: url.href, status, ...(await readText(response)) };
      if (next.origin !== url.origin || redirects === REDIRECTS_MAX)
        return { url: url.href, status, redirect: next.href };
      url = next;
    } finally {
      response.destroy();
    }
  }
}
