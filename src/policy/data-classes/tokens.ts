// Secrets that their issuer has given a form of their own. Each hook process loads this, so patterns are compiled
// only once a text comes close to one.
import { eachMatch, type Found, matchAt } from "./masks.ts";

/** Prefixes that end in `_`, `-` or `.`, and what follows them. */
const KINDS: [prefixes: string, rest: () => RegExp][] = [
  [
    "ghp_ gho_ ghu_ ghs_ ghr_ npm_ hf_ gsk_ r8_ sbp_ shpat_ shpss_ shpca_ shppa_ whsec_ ntn_",
    () => /[A-Za-z0-9]{30}[\w-]*/y,
  ],
  [
    "github_ dckr_ lin_ dop_ doo_ dor_ lsv2_ sb_",
    () => /(?:pat|api|v1|pt|sk|secret)_(?=[\w-]{0,40}\d)[\w-]{26}[\w-]*/y,
  ],
  ["glsa_ glc_ sntrys_ sntryu_", () => /[A-Za-z0-9]{30}[\w=-]*/y],
  ["remit_", () => /(?=[\w-]{0,42}[A-Z])[\w-]{43}(?![\w-])/y],
  ["sk_ rk_", () => /(?:live|test|prod)_[A-Za-z0-9]{16}\w*/y],
  ["sk- xai- pplx-", () => /(?=[\w-]{0,60}(?:[A-Za-z0-9]{20}|[A-Z][A-Za-z]{0,9}\d))[\w-]{20}[\w-]*/y],
  ["xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- xapp-", () => /\d[\w-]{10}[\w-]*/y],
  ["glpat- gldt- glrt- glptt- GOCSPX-", () => /[\w-]{20}[\w-]*/y],
  ["AGE-", () => /SECRET-KEY-1\w{50}\w*/y],
  ["pypi-", () => /AgE[\w-]{50}[\w-]*/y],
  ["ya29. hvs. hvb.", () => /[\w-]{24}[\w-]*(?:\.[\w-]{8}[\w-]*)?/y],
  ["SG.", () => /[\w-]{20,24}\.[\w-]{40}[\w-]*/y],
];
const RESTS = new Map(KINDS.flatMap(([prefixes, rest]) => prefixes.split(" ").map((prefix) => [prefix, rest])));
const PREFIX_LENGTH_MAX = 6;
const JOINT = /[_.-](?=[\w-]{11})/g;
/** For a long text it pays to compile one that stops only after a prefix. */
let prefixedJoint: RegExp | undefined;

const isAlphanumeric = (code: number) => (code >= 48 && code <= 57) || ((code | 32) >= 97 && (code | 32) <= 122);

/** Whether a word starts here, and not the middle of base64. An escape such as `\n` or `%20` ends a word. */
function startsWord(text: string, index: number, joiners: string): boolean {
  const before = text[index - 1];
  if (before === undefined || !(isAlphanumeric(before.charCodeAt(0)) || joiners.includes(before))) return true;
  return /(?:\\[nrt]|%[0-9A-F]{2}|^\W*-)$/.test(text.slice(Math.max(0, index - 3), index));
}

function prefixedAt(text: string, joint: number): [start: number, end: number] | undefined {
  let start = joint;
  while (joint - start < PREFIX_LENGTH_MAX + 3 && isAlphanumeric(text.charCodeAt(start - 1))) start--;
  if (text[start - 1] === "\\" && "nrt".includes(text[start] as string) && !RESTS.has(text.slice(start, joint + 1)))
    start++;
  else if (text[start - 1] === "%") start += 2;
  const pattern = joint - start > 1 && joint - start <= PREFIX_LENGTH_MAX && RESTS.get(text.slice(start, joint + 1));
  const rest = pattern && startsWord(text, start, "") && matchAt(pattern(), text, joint + 1);
  // After a `-` or `_`, a long run is more likely the middle of base64url.
  const end = rest && (rest[0].length < 120 || startsWord(text, start, "_-")) && joint + 1 + rest[0].length;
  return end ? [start, end] : undefined;
}

const PEM_START = /-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----/y;
const PEM_END = /-----END [A-Z0-9 ]{1,50}-----/y;
const PEM_BODY = /[A-Za-z0-9+/=\s\\]*/y;

/** A key that was cut short is masked as far as it goes. The marker alone, as in a parser's source, is no key. */
function privateKeyEnd(text: string, start: number): number | undefined {
  const header = matchAt(PEM_START, text, start)?.[0];
  if (!header) return undefined;
  const from = start + header.length;
  const next = text.indexOf("-----", from);
  const footer = next < 0 ? undefined : matchAt(PEM_END, text, next)?.[0];
  const end = footer ? next + footer.length : from + (matchAt(PEM_BODY, text, from)?.[0].length ?? 0);
  const body = text.slice(from, footer ? next : end);
  return /[A-Za-z0-9+/]{32}/.test(body) || (footer && /^\s*[\w+/=.]{4}[\w+/=.\s]*$/.test(body)) ? end : undefined;
}

const SIGN = /A[KS]IA|AIza|eyJ|-----BEGIN|hooks\.sl|discord/g;

function signedAt(text: string, index: number, sign: string): [start: number, end: number] | undefined {
  if (sign === "-----BEGIN") {
    const end = privateKeyEnd(text, index);
    return end === undefined ? undefined : [index, end];
  }
  if (sign === "hooks.sl" || sign === "discord") {
    const webhook = /(hooks\.slack\.com\/services\/|discord(?:app)?\.com\/api\/webhooks\/)[\w/-]{30}[\w/-]*/y;
    const [whole, address = ""] = matchAt(webhook, text, index) ?? [];
    return whole ? [index + address.length, index + whole.length] : undefined;
  }
  if (!startsWord(text, index, sign === "eyJ" ? "_-" : "_-+")) return undefined;
  const pattern =
    /A[KS]IA[A-Z0-9]{16}(?![\w+])|AIza[\w-]{35}(?![\w+/-])|eyJ[\w-]{8,4096}\.eyJ[\w-]{8,65536}\.[\w-]{16}[\w-]*/y;
  const token = matchAt(pattern, text, index)?.[0];
  return token ? [index, index + token.length] : undefined;
}

export function scanTokens(text: string, found: Found): void {
  const report = (span: [number, number] | undefined) => {
    if (span) found(...span, text[span[0]] === "-" ? "a private key" : "a token");
    return span?.[1];
  };
  eachMatch(SIGN, text, (match) => report(signedAt(text, match.index, match[0])));
  if (text.length > 16_384)
    prefixedJoint ??= new RegExp(`${JOINT.source}(?<=${[...RESTS.keys()].join("|").replaceAll(".", "\\.")})`, "g");
  const joint = prefixedJoint ?? JOINT;
  joint.lastIndex = 0;
  while (joint.test(text)) joint.lastIndex = report(prefixedAt(text, joint.lastIndex - 1)) ?? joint.lastIndex;
}
