// What a text names: its whole tokens, and its runs of words.
import { ibanLength } from "../data-classes/iban.ts";
import { isAscii } from "./hosts.ts";
import { nameTarget, parseTargets, type Target } from "./targets.ts";

/** The keys that naming this target vouches for: its own, and those of the same page by https or with no fragment. */
export function keysOf({ key, url, given }: Target): string[] {
  if (!url) return [key];
  const keys = url.hash ? [key, key.slice(0, -url.hash.length)] : [key];
  if (url.protocol === "http:") return [...keys, ...keys.map((one) => one.replace("http:", "https:"))];
  return given.includes("://") ? keys : [...keys, ...keys.map((one) => one.replace("https:", "http:"))];
}

const OPENERS = "\"'`([{<*“‘„«¿¡";
const CLOSERS = "\"'`)]}>*”’“».,;:!?…。、";

/** A word without the punctuation around it. A bracket that closes one inside the word stays. */
export function trimmed(word: string): string {
  let [start, end] = [0, word.length];
  while (start < end && OPENERS.includes(word[start] as string)) start++;
  const opened = word.lastIndexOf("(");
  const kept = opened > start ? word.indexOf(")", opened) : -1;
  while (end > start && end - 1 !== kept && CLOSERS.includes(word[end - 1] as string)) end--;
  return word.slice(start, end);
}

/** Scripts that put no blank around a link: Thai, Chinese, Japanese and Korean. */
export const UNSPACED = /[\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af，、]+/;
const TOKEN = /(?:\b[a-z]{2,10}:\/\/|\bwww\.)[^\s<>"`\]]+|[^\s"<>()[\]{},;|`“”„«»、。，—]+/gi;
const QUOTED =
  /(?<![\w\xc0-\u1fff])(?:'([^'\n]{1,200})'|"([^"\n]{1,200})"|`([^`\n]{1,200})`|[“„‘]([^“”‘’\n]{1,200})[”“’])(?![\w\xc0-\u1fff])/g;
const SPACED_IBAN = /\b[a-z]{2}\d\d(?:[ \u00a0][a-z0-9]{4}){2,7}(?:[ \u00a0][a-z0-9]{1,4})?\b/gi;
const SPACED_PHONE = /(?<![\w+])\+\d(?:(?!\. )[ ().-]{0,2}\d){6,14}(?!\w)/g;
/** Unicode classes are slow to compile, which a short-lived process would notice. */
const hasLetter = (text: string) => /[A-Za-z]/.test(text) || (!isAscii(text) && /\p{L}/u.test(text));
/** A count, an amount, a date or a time: the user may have meant anything by it. */
const isBareNumber = ({ kind, given }: Target) => kind === "name" && !hasLetter(given) && !/^#\d+$/.test(given);

/** A name of several words is marked as its overlapping runs of this many, so that marks grow no faster than the text. */
const PHRASE_WORDS = 3;
const PHRASES_LENGTH_MAX = 50_000;

const phraseKey = (words: string[]) => nameTarget(trimmed(words.join(" "))).key;

/** The keys that must all be in the user's words for a name that is too long to have a mark of its own. */
export function phraseKeys({ kind, given }: Target): string[] | undefined {
  if (kind !== "name" || !given.includes(" ") || trimmed(given) !== given) return undefined;
  const words = given.split(" ");
  if (words.length <= PHRASE_WORDS || !hasLetter(given)) return undefined;
  return words.slice(PHRASE_WORDS - 1).map((_, index) => phraseKey(words.slice(index, index + PHRASE_WORDS)));
}

function spacedIban(found: string): string {
  const plain = found.replace(/\s/g, "");
  const length = ibanLength(plain.slice(0, 2).toUpperCase());
  // A short word after the last group looks like one more.
  return length && found[length + Math.ceil(length / 4) - 1] === " " ? plain.slice(0, length) : plain;
}

/** The keys of the whole tokens of a text. */
export function tokenKeys(text: string, keys = new Set<string>()): Set<string> {
  const add = (value: string) => {
    for (const target of parseTargets(value))
      if (!isBareNumber(target)) for (const key of keysOf(target)) keys.add(key);
  };
  for (const token of new Set(text.match(TOKEN))) {
    const word = trimmed(token);
    add(word);
    const plain = word.replace(/['’]s$/, "").replace(/^@(?=\D)/, "");
    if (plain !== word) add(plain);
    // An address may follow its label, or text in a script without blanks, with no gap.
    const inner = /[@:=]/.test(word) ? word.replace(/^[A-Za-z]{2,12}[:=](?![/\\])/, "").split(UNSPACED) : [];
    for (const part of inner) if (part !== word && parseTargets(part)[0]?.kind !== "name") add(part);
  }
  for (const [found] of text.matchAll(SPACED_IBAN)) add(spacedIban(found));
  for (const [found] of text.matchAll(SPACED_PHONE)) add(found);
  for (const [, ...quoted] of text.matchAll(QUOTED)) add(quoted.join(""));
  return keys;
}

/** The keys of all that a text names: its tokens, and its runs of words. */
export function wordKeys(text: string): Set<string> {
  const keys = tokenKeys(text);
  const head = text.slice(0, PHRASES_LENGTH_MAX).split(/\s+/);
  const words = text.length > PHRASES_LENGTH_MAX ? head.slice(0, -1) : head;
  for (let start = 0; start < words.length; start++) {
    for (let end = start + 2; end <= Math.min(start + PHRASE_WORDS, words.length); end++) {
      const key = phraseKey(words.slice(start, end));
      if (key.includes(" ") && hasLetter(key.slice("name:".length))) keys.add(key);
    }
  }
  return keys;
}
