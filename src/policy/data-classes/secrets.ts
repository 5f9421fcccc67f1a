// Secrets are known by their issuer's prefix, or by the name that they are given. Looking random is not enough, so
// hashes, UUIDs, lockfiles and base64 images stay as they are.
import { type Detector, eachMatch, type Found, matchAt } from "./masks.ts";
import { scanTokens } from "./tokens.ts";

const PASSWORD_NAME = /(?:password|passwd|passphrase|[_-]pass|[_-]pwd)$/i;
const SECRET_NAME =
  /(?:secret|(?:api|access|secret|private|signing|encryption|account|master|subscription)[_-]?key(?:_base)?|(?:access|auth|refresh|api|bearer|session|bot|private|secret|security)[_-]?token|authorization)$/i;
/** A token of any other name may be a cursor or an id, unless it is a variable of the environment. */
const VARIABLE_NAME = /^(?!.*(?:PAGE|NEXT))[A-Z][A-Z0-9_]*_TOKEN$/;
/** Far cheaper to compile than the patterns below, which a short text without it is spared. */
const NAME_SIGN = /pass|pwd|secret|key|token|authorization|:\/\//i;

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
  if (/\s|[^\0-\x7f]{3}/.test(value) || (!literal && CODE.test(value))) return false;
  if (PLACEHOLDER.test(value) && !(password && /^[$!&#@*]\w*\d/.test(value))) return false;
  if (!WORDS.test(value)) return literal || password || value.length > 24 || !IDENTIFIER.test(value);
  // Letters alone are mostly a label, a type or a variable's name.
  if (!literal || /pass|secret|token|key$/i.test(value) || /^[A-Z]+(?:_[A-Z]+)+$/.test(value)) return false;
  return name === name.toUpperCase() || value.length >= 16;
}

const ASSIGNED =
  /[:=](?<=(?:password|passwd|passphrase|pass|pwd|secret|key|key_base|token|authorization)\\{0,3}["']?\]? {0,24}[:=])|:\/\/(?=[^\s/@:]{0,128}:[^\s/@]{1,256}@)/gi;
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
    // In `arn:aws:…:secret:name`, what follows is a name.
    if (!value || (sign === ":" && text[index - written.length - 1] === ":")) return undefined;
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
    if (text.length > 16_384 || NAME_SIGN.test(text)) scanAssignments(text, found);
  },
  byName: (key, value) =>
    value.length >= 6 &&
    NAME_SIGN.test(key) &&
    (isSecretValue(key, value.replace(SCHEME, ""), true) || isWordyPassword(key, value)),
};
