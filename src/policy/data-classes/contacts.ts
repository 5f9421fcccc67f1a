// E-mail addresses and phone numbers.
import { isFileEnding } from "../provenance/hosts.ts";
import { type Detector, eachMatch, matchAt, notAfter } from "./masks.ts";

const AT = /@|%40/g;
const DOMAIN = /(?:[\p{L}\p{N}-]{1,63}\.){1,10}(\p{L}{2,63})(?![\p{L}\p{N}])/uy;
const LOCAL = /(?<=([\p{L}\p{N}_.+'-]{1,64}))/uy;

export const emailAddresses: Detector = {
  lengthMin: 6,
  scan(text, found) {
    eachMatch(AT, text, ({ 0: at, index }) => {
      const [domain, ending = ""] = matchAt(DOMAIN, text, index + at.length) ?? [];
      const local = domain && matchAt(LOCAL, text, index)?.[1];
      if (!domain || !local) return undefined;
      // `icon@2x.png` is a file, and `git@github.com` a remote.
      if (local === "git" || (ending.length > 2 && isFileEnding(ending.toLowerCase()))) return undefined;
      let start = index - local.length;
      if (text[start - 1] === "\\" && /^[nrt]./.test(local)) start++;
      while (start < index && /['.+-]/.test(text[start] as string)) start++;
      const end = index + at.length + domain.length;
      if (start < index) found(start, end);
      return end;
    });
  },
};

const GAP = String.raw`[ .\u00a0-]`;
/** With a country code; the North American form; and a national number, which starts with a 0 and has a gap. */
const PHONE = new RegExp(
  String.raw`(?=[+(\d])${notAfter(String.raw`\w+`)}(?<!\d[.:/-])(?:` +
    String.raw`(?:\+|00(?=\d{1,3} ))[1-9](?:${GAP}?(?:\(\d{1,4}\)${GAP}?)?\d){6,14}|` +
    String.raw`(?:1${GAP})?(?:\([2-9]\d\d\)${GAP}?\d{3}${GAP}|[2-9]\d\d([.-])\d{3}\1|[2-9]\d\d [2-9]\d\d )\d{4}|` +
    String.raw`(?:\(0[1-9]\d{0,3}\) ?|0[1-9]\d{0,3}[ /-])\d(?:[ -]?\d){5,9}` +
    String.raw`)(?!\w|[.:/-]\d)`,
  "g",
);
/** A signed amount, or something that starts with a date. */
const NOT_A_PHONE = /^\+\d+\.\d+$|^\d\d[ /-]\d\d[ /-](?:19|20)\d\d(?!\d)/;
const PHONE_KEY = /(?:phone|mobile|msisdn|^tel|^fax|^cell)(?:[_ -]?(?:number|no))?s?$/i;

const digitsIn = (text: string) => text.replace(/\D/g, "").length;

export const phoneNumbers: Detector = {
  lengthMin: 7,
  scan(text, found) {
    eachMatch(PHONE, text, ({ 0: written, index }) => {
      const digits = digitsIn(written);
      const fits = /^(?:\+|00)/.test(written) ? digits >= 8 : digits >= 10 && digits <= 12;
      if (fits && !NOT_A_PHONE.test(written)) found(index, index + written.length);
      return undefined;
    });
  },
  byName: (key, value) => PHONE_KEY.test(key) && /^[\d ()+./-]{7,25}$/.test(value) && digitsIn(value) >= 7,
};
