import type { JsonObject } from "../../formats/json.ts";
import { fetchPage } from "../../tools/fetch/fetch-page.ts";
import { namedHosts } from "../../tools/fetch/named-hosts.ts";
import { credentialHeaders } from "../credentials.ts";
import { masked } from "../payload.ts";
import { currentPolicies } from "../proposal.ts";
import type { ProvidedContext } from "../provided.ts";

const PART_LENGTH = 40_000;

export async function fetchFor(args: JsonObject, { seat, signal }: ProvidedContext): Promise<unknown> {
  const url = new URL(String(args.url));
  const policies = await currentPolicies(seat);
  const egress = policies.map(({ contract }) => contract.authority.allowedEgress ?? []);
  const allow = namedHosts(egress).flatMap(({ host, port }) => (port && port !== url.port ? [] : host));
  const page = await fetchPage(url, { signal, allow }, (hop) => credentialHeaders(policies, "web.fetch", hop.href));
  if (!("text" in page) || (page.text.length <= PART_LENGTH && !args.offset)) return page;
  // Masked before it is cut, or a secret could be read in two halves.
  const text = masked(policies, page.text) as string;
  const offset = Number(args.offset ?? 0);
  const end = offset + PART_LENGTH;
  return { ...page, text: text.slice(offset, end).toWellFormed(), ...(end < text.length && { nextOffset: end }) };
}
