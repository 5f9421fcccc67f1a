// Host names: their one spelling, and how to tell one from a file's or a person's name when no scheme says so.
import { domainToASCII, domainToUnicode } from "node:url";

const words = (list: string) => new Set(list.split(" "));

/** Beside the two-letter country codes. A rarer ending counts once `www.`, a port or a path goes with it. */
const COMMON_ENDINGS = words(
  "com org net edu gov mil int info biz pro app dev xyz top site online shop store club tech cloud link click live " +
    "life world blog page space website email icu vip fun win work news today digital network agency services " +
    "solutions support company center media group zone host press wiki mobi asia travel bank finance money onion " +
    "lol buzz rest cyou sbs cfd bond one ltd example test invalid local localhost internal lan corp",
);
/** Endings that in running text are far more often a file's, or a member's in code, than a country's. */
const FILE_ENDINGS = words(
  "md sh py rs pl pm so cc ml ps tf mk am ac in is id at as do to ok js ts rb go cs kt hs gz xz bz db el ex fs vb " +
    "mm hh json yaml yml toml html htm css jsx tsx mjs txt csv xml pdf png jpg jpeg gif svg webp zip tar doc docx xls " +
    "xlsx ppt pptx log lock java cpp php exe",
);

export const isFileEnding = (ending: string): boolean => FILE_ENDINGS.has(ending);
export const isCommonEnding = (ending: string): boolean => COMMON_ENDINGS.has(ending) || ending.startsWith("xn--");

export const isAscii = (text: string): boolean => !/[^\0-\x7f]/.test(text);

/** Folds A to Z only: `toLowerCase` would turn the Kelvin sign into a k. */
export const foldCase = (text: string): string =>
  isAscii(text) ? text.toLowerCase() : text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());

/** Folds every capital that its small letter leads back to, which leaves out the Kelvin sign and its like. */
export const foldLetters = (text: string): string =>
  foldCase(text).replace(/[\xc0-\u1fff]/g, (capital) => {
    const small = capital.toLowerCase();
    return small.toUpperCase() === capital ? small : capital;
  });

/** A host in lower-case ASCII. Undefined for a spelling that only some programs would map to one, such as full width. */
export function plainHost(given: string): string | undefined {
  const name = given.endsWith(".") ? given.slice(0, -1) : given;
  if (/^[\w-]+(?:\.[\w-]+)*$/.test(name)) return name.toLowerCase();
  const ascii = domainToASCII(name);
  const lower = name.replace(/[^\u212a\u212b\u2126]+/g, (letters) => letters.toLowerCase());
  return ascii !== "" && domainToUnicode(ascii) === lower ? ascii : undefined;
}

/** A pattern for hosts, such as `*.example.com`, in the spelling of `plainHost`. */
export function hostPattern(given: string): string {
  return given
    .split(".")
    .filter(Boolean)
    .map((label) => (isAscii(label) ? label.toLowerCase() : domainToASCII(label) || label))
    .join(".");
}
