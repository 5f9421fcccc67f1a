// Secrets are known by their issuer's prefix, or by the name that they are given. Looking random is not enough, so
// hashes, UUIDs, lockfiles and base64 images stay as they are.
import { type Detector, eachMatch, type Found, matchAt, notAfter } from "./masks.ts";

/** Each kind of token: what comes before its first `_`, `-` or `.`, that character, and what follows. */
const TOKENS: [prefix: string, joint: string, rest: string][] = [
  ["gh[pousr]|npm|hf|gsk|r8|sbp|shp(?:at|ss|ca|pa)|whsec|dckr_pat|lin_api|ntn", "_", "[A-Za-z0-9]{30}[\\w-]*"],
  ["github_pat|do[opr]_v1|glsa|glc|sntry[su]|lsv2_(?:pt|sk)|sb_secret", "_", "(?=\\w{0,40}\\d)\\w{32}[\\w-]*"],
  ["remit", "_", "(?=[\\w-]{0,42}[A-Z])[\\w-]{43}(?![\\w-])"],
  ["[sr]k_(?:live|test|prod)", "_", "[A-Za-z0-9]{16}\\w*"],
  ["sk|xai|pplx", "-", "(?=[\\w-]{0,60}[A-Za-z0-9]{16})(?=[\\w-]{0,60}\\d)[\\w-]{20}[\\w-]*"],
  ["xox[abeprs]|xapp", "-", "\\d[\\w-]{10}[\\w-]*"],
  ["gl(?:pat|dt|rt|ptt)|GOCSPX|AGE-SECRET-KEY", "-", "[\\w-]{20}[\\w-]*"],
  ["pypi", "-", "AgE[\\w-]{50}[\\w-]*"],
  ["ya29|hv[sb]", "\\.", "[\\w-]{24}[\\w.-]*"],
  ["SG", "\\.", "[\\w-]{20,24}\\.[\\w-]{40}[\\w-]*"],
];
const TOKEN_START = notAfter("A-Za-z0-9_");
const PREFIXED = new RegExp(
  TOKENS.map(([prefix, joint, rest]) => `${joint}(?<=${TOKEN_START}(?<!\\w-)(${prefix})${joint})${rest}`).join("|"),
  "y",
);
const UNJOINED = new RegExp(
  String.raw`${notAfter(String.raw`\w+/-`)}(?:A[KS]IA[A-Z0-9]{16}(?![\w+/])|AIza[\w-]{35}(?![\w+/-])|` +
    String.raw`eyJ[\w-]{8,4096}\.eyJ[\w-]{8,65536}\.[\w-]{16}[\w-]*)`,
  "y",
);
const WEBHOOK = /(?:hooks\.slack\.com\/services|discord(?:app)?\.com\/api\/webhooks)\/([\w/-]{30}[\w/-]*)/y;
/** One pass finds the few places that deserve a closer look. */
const TOKEN_SIGN = /A[KS]IA|AIza|eyJ|-----BEGIN|hooks\.sl|discord/g;
const JOINT = /[_.-](?=[\w-]{11})/g;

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
  return /[A-Za-z0-9+/]{32}/.test(text.slice(from, end)) ? end : undefined;
}

function scanTokens(text: string, found: Found): void {
  eachMatch(TOKEN_SIGN, text, ({ 0: sign, index }) => {
    const hook = matchAt(WEBHOOK, text, index);
    const token = hook?.[0] ?? matchAt(UNJOINED, text, index)?.[0];
    const end = sign.startsWith("-") ? privateKeyEnd(text, index) : token && index + token.length;
    if (end) found(hook ? end - (hook[1]?.length ?? 0) : index, end);
    return end || undefined;
  });
  eachMatch(JOINT, text, ({ index }) => {
    const match = matchAt(PREFIXED, text, index);
    if (!match) return undefined;
    found(index - match.slice(1).join("").length, index + match[0].length);
    return index + match[0].length;
  });
}

const PASSWORD_NAME = /(?:password|passwd|passphrase|[_-]pass|[_-]pwd)$/i;
const SECRET_NAME =
  /(?:secret|(?:api|access|secret|private|signing|encryption|account|master|subscription)[_-]?key(?:_base)?|(?:access|auth|refresh|api|bearer|session|bot|private|secret|security)[_-]?token|authorization)$/i;
/** A token of any other name may be a cursor or an id, unless it is a variable of the environment. */
const VARIABLE_NAME = /^(?!.*(?:PAGE|NEXT))[A-Z][A-Z0-9_]*_TOKEN$/;
const NAME_ENDING = "(?:password|passwd|passphrase|pass|pwd|secret|key|key_base|token|authorization)";
const NAMED = new RegExp(`${NAME_ENDING}$`, "i");

const PLACEHOLDER =
  /^[$<{%[(*!&#@~^/.]{1}(?:[{(A-Za-z_][\w .:/{}()-]*[>})%\]]?|\W*)$|\$[{(]|\{\{|^[\^~<>=v]*\d+\.[\dx]|:\/\/|^example|[_-]example|^0x[\da-f]{1,8}$|placeholder|change.?me|redacted|^your|x{5}|\*{3}|\.{3}|^(?:sha\d+|workspace|npm|file|env|arn|urn)[:-]/i;
const CODE = /[()[\]{}<>]|\|\||\?\?|^[A-Za-z_$][\w$]*(?:(?:\??\.#?|::|->)[A-Za-z_$][\w$]*)+!?$/;
const WORDS = /^[A-Za-z_./:-]+$/;
const IDENTIFIER = /^(?:[A-Za-z][a-z]+|[A-Z]{2,}|\d{1,3}|_){1,8}$/;
const SCHEME = /^(?:Bearer|Basic|Token) +/i;

/** `literal`: the value is quoted or is a variable's, so it cannot be an expression in a program. */
function isSecretValue(name: string, value: string, literal: boolean): boolean {
  const password = PASSWORD_NAME.test(name);
  if (value.length < (password ? 6 : 8) || value.length > 8192) return false;
  const plainToken = /^token$/i.test(name) && /^(?![0-9a-f-]+$)(?=.*\d)[\w.+/=-]{20,}$/i.test(value);
  if (!password && !plainToken && !SECRET_NAME.test(name) && !VARIABLE_NAME.test(name)) return false;
  if (/\s|\P{ASCII}{3}/u.test(value) || (!literal && CODE.test(value))) return false;
  if (PLACEHOLDER.test(value) && !(password && /^[$!&#@*]\w*\d/.test(value))) return false;
  if (!WORDS.test(value)) return literal || password || value.length > 24 || !IDENTIFIER.test(value);
  // Letters alone are mostly a label, a type or a variable's name.
  if (!literal || /pass|secret|token|key$/i.test(value) || /^[A-Z]+(?:_[A-Z]+)+$/.test(value)) return false;
  return name === name.toUpperCase() || value.length >= 16;
}

const ASSIGNED = new RegExp(
  String.raw`[:=](?<=${NAME_ENDING}\\{0,3}["']?\]? {0,24}[:=])|:\/\/(?=[^\s/@:]{0,128}:[^\s/@]{1,256}@)`,
  "gi",
);
const NAME_BEFORE = /(?<=([\w-]{1,80})\\{0,3}["']?\]?( {0,24}))/y;
const VALUE_AFTER = /[:=]>?( {0,24})(\\{0,3}["'`])?((?:Bearer|Basic|Token) +)?/iy;
const QUOTED_VALUE = /[^\s"'`\\]{1,8193}/y;
const BARE_VALUE = /[^\s"'`\\,;&]{1,8193}/y;
const VARIABLE_VALUE = /[^\s"'`\\]{1,8193}/y;
const URL_PASSWORD = /(:\/\/[^\s/@:]{0,128}:)([^\s/@"']{1,256})@/y;

function scanAssignments(text: string, found: Found): void {
  eachMatch(ASSIGNED, text, ({ 0: sign, index }) => {
    if (sign === "://") {
      const [, user = "", password = ""] = matchAt(URL_PASSWORD, text, index) ?? [];
      const start = index + user.length;
      if (password && !/^[$<{%[*]|^(?:pass(?:word)?|pwd)$/i.test(password)) found(start, start + password.length);
      return undefined;
    }
    const [, written = "", gap] = matchAt(NAME_BEFORE, text, index) ?? [];
    const name = written.replace(/^[nrt](?=[A-Z]{2})/, "");
    const [lead = "", gapAfter, quote, scheme] = matchAt(VALUE_AFTER, text, index) ?? [];
    const start = index + lead.length;
    const variable = sign === "=" && !gap && !gapAfter && name === name.toUpperCase();
    const value = matchAt(quote ? QUOTED_VALUE : variable ? VARIABLE_VALUE : BARE_VALUE, text, start)?.[0];
    if (!value) return undefined;
    const end = start + value.length;
    const sentence = quote && text[end] === " " && !scheme;
    if (
      !sentence &&
      isSecretValue(name, value, Boolean(quote) || variable || (Boolean(scheme) && /authorization$/i.test(name)))
    )
      found(start, end);
    // Going back over a long value for each name inside it would take more than linear time.
    return value.length > 256 ? end : undefined;
  });
}

/** In a member of its own, a password can be any words, short of those of a label or a schema. */
const isWordyPassword = (key: string, value: string) =>
  PASSWORD_NAME.test(key) &&
  value.length <= 128 &&
  !/pass|^(?:string|required|optional|hidden|invalid)\b/i.test(value) &&
  !PLACEHOLDER.test(value) &&
  !/[_-](?:pass|pwd)$/i.test(key);

export const secrets: Detector = {
  lengthMin: 12,
  scan(text, found) {
    scanTokens(text, found);
    scanAssignments(text, found);
  },
  byName: (key, value) =>
    value.length >= 6 &&
    NAMED.test(key) &&
    (isSecretValue(key, value.replace(SCHEME, ""), true) || isWordyPassword(key, value)),
};
