// Secrets are known by their issuer's prefix, or by the name that they are given. Looking random is not enough, so
// hashes, UUIDs, lockfiles and base64 images stay as they are.
import { type Detector, eachMatch, type Found, matchAt } from "./masks.ts";
import { isPasswordName, isSecretValue, isWordyPassword, looksRandom } from "./secret-values.ts";
import { isStandIn, isStandInLogin } from "./stand-ins.ts";
import { scanTokens } from "./tokens.ts";

/** Far cheaper to compile than the patterns below, which a short text without it is spared. */
const NAME_SIGN = /pass|pwd|secret|key|token|authorization|bearer|cookie|curl|:\/\//i;

const ASSIGNED =
  /[:=](?<=(?:password|passwd|passphrase|pass|pwd|secret|key|key_base|token|authorization|value)\\{0,3}["']?\]? {0,24}[:=])|:\/\/(?=[^\s/@:]{0,128}:[^\s/@]{1,256}@)/gi;
const NAME_BEFORE = /(?<=((?:(?:[Aa]ccess|[Ss]ecret|API|[Aa]pi) )?[\w-]{1,80})\\{0,3}["']?\]?( {0,24}))/y;
/** The name in a pair such as Kubernetes' `name: DB_PASSWORD` and `value: …`. */
const PAIRED_NAME =
  /(?<=(?:name|key)\\?["']?: ?\\?["']?([\w-]{1,80})\\?["']?,?(?:\s|\\n){0,40}\\?["']?value\\?["']?)/iy;
const VALUE_AFTER = /[:=]>?( {0,24})(\\{0,3}["'`])?((?:Bearer|Basic|Token) +)?/iy;
const URL_PASSWORD = /(:\/\/[^\s/@:]{0,128}:)([^\s/"']{1,256})@([\w.-]{0,255})/y;

function valuePattern(quoted: boolean, toEndOfWord: boolean): RegExp {
  if (quoted) return /[^\n"'`\\]{1,8193}/y;
  return toEndOfWord ? /[^\s"'`\\]{0,8192}[^\s"'`\\,;]/y : /[^\s"'`\\,;&]{1,8193}/y;
}

const kindOf = (isPassword: boolean) => (isPassword ? "a password" : "a key or token");

function scanAssignments(text: string, found: Found, withStandIns: boolean): void {
  eachMatch(ASSIGNED, text, ({ 0: sign, index }) => {
    if (sign === "://") {
      const [, user = "", password = "", host = ""] = matchAt(URL_PASSWORD, text, index) ?? [];
      const start = index + user.length;
      if (!withStandIns && isStandInLogin(user.slice(3, -1), password, host)) return undefined;
      if (password && !/^[$<{%[*]|^(?:pass(?:word)?|pwd)$/i.test(password))
        found(start, start + password.length, "the password in a URL");
      return undefined;
    }
    const [, written = "", gap] = matchAt(NAME_BEFORE, text, index) ?? [];
    const name = /value$/i.test(written)
      ? matchAt(PAIRED_NAME, text, index)?.[1]
      : written.replace(/^[nrt](?=[A-Z]{2})/, "");
    // In `arn:aws:…:secret:name`, what follows is a name.
    if (name === undefined || (sign === ":" && text[index - written.length - 1] === ":")) return undefined;
    const [lead = "", gapAfter, quote, scheme] = matchAt(VALUE_AFTER, text, index) ?? [];
    const start = index + lead.length;
    const variable = sign === "=" && !gap && !gapAfter && name === name.toUpperCase();
    const value = matchAt(
      valuePattern(Boolean(quote), variable || (sign === ":" && Boolean(gapAfter))),
      text,
      start,
    )?.[0];
    if (!value) return undefined;
    const literal = Boolean(quote) || variable || (Boolean(scheme) && /authorization$/i.test(name));
    if (isSecretValue(name, value, literal)) found(start, start + value.length, kindOf(isPasswordName(name)));
    // Going back over a long value for each name inside it would take more than linear time.
    return value.length > 256 ? start + value.length : undefined;
  });
}

/** Where a secret follows its name with no `:` or `=`: an option, a sentence, XML, a header or a signed URL. */
const INTRODUCED =
  /[Pp]assword(?: is | |>)|Bearer |--(?:(?:api|access|auth|client)-)?(?:token|secret|key) |curl [^\n]{0,200}?(?:-u|--user) ["']?[^\s:]{1,80}:|Cookie: [\w-]{1,60}=|-Signature=/g;

function scanIntroduced(text: string, found: Found): void {
  eachMatch(INTRODUCED, text, ({ 0: lead, index }) => {
    const [whole = "", value = ""] =
      matchAt(/["']?([^\s"'`\\<;&]{0,4096}[^\s"'`\\<;&.,])/y, text, index + lead.length) ?? [];
    const end = index + lead.length + whole.length;
    const password = isPasswordName(lead.slice(0, 8)) || lead.startsWith("curl");
    const mixed = /\d/.test(value) && /[A-Za-z]/.test(value);
    if (password ? mixed && isSecretValue("password", value, false) : looksRandom(value))
      found(end - value.length, end, kindOf(password));
    return value.length > 256 ? end : undefined;
  });
}

function scan(text: string, found: Found, withStandIns: boolean): void {
  scanTokens(text, found);
  if (text.length <= 16_384 && !NAME_SIGN.test(text)) return;
  scanAssignments(text, found, withStandIns);
  scanIntroduced(text, found);
}

const withoutScheme = (value: string) => value.replace(/^(?:Bearer|Basic|Token) +/i, "");

const byName = (key: string, value: string) =>
  value.length >= 6 &&
  NAME_SIGN.test(key) &&
  (isSecretValue(key, withoutScheme(value), true) || isWordyPassword(key, value));

/** All that may be a secret. Masking too much in the store does no harm. */
export const secrets: Detector = { lengthMin: 12, scan: (text, found) => scan(text, found, true), byName };

/** Without placeholders, defaults and weak values, which an agent must be able to read and write. */
export const realSecrets: Detector = {
  lengthMin: secrets.lengthMin,
  scan: (text, found) =>
    scan(text, (start, end, kind) => isStandIn(text.slice(start, end)) || found(start, end, kind), false),
  byName: (key, value) => byName(key, value) && !isStandIn(withoutScheme(value)),
};
