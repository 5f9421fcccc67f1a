// Payment cards and IBANs. Each must pass its checksum and fit its issuer's length, so that ids and hashes do not.
import { ibanLength, isIban } from "./iban.ts";
import { type Detector, eachMatch, matchAt, notAfter } from "./masks.ts";

const IBAN_START = new RegExp(String.raw`\d\d(?<=${notAfter("A-Za-z0-9")}[A-Za-z]{2}\d\d)`, "g");
const IBAN_REST = /(?:[ \u00a0-]?[A-Za-z0-9]){11,30}/y;

export const ibans: Detector = {
  lengthMin: 15,
  scan(text, found) {
    eachMatch(IBAN_START, text, ({ index }) => {
      const start = index - 2;
      const length = ibanLength(text.slice(start, index).toUpperCase());
      const rest = length && matchAt(IBAN_REST, text, index + 2)?.[0];
      if (!length || !rest) return undefined;
      let plain = text.slice(start, index + 2);
      let taken = 0;
      for (; plain.length < length && taken < rest.length; taken++) plain += rest[taken]?.replace(/\W/, "");
      const end = index + 2 + taken;
      if (/[A-Za-z0-9]/.test(text[end] ?? "") || !isIban(plain.toUpperCase())) return undefined;
      found(start, end);
      return end;
    });
  },
};

/** Visa, Mastercard and Mir, American Express, Diners Club, JCB, and Discover, UnionPay and Maestro. */
const ISSUED =
  /^(?:4\d{15}|(?:5[0-8]|2[2-7])\d{14}|3[47]\d{13}|3(?:0[0-5]|[689]\d)\d{11}(?:\d\d)?|35\d{14}|6[0-7]\d{14})$/;

function isCard(written: string): boolean {
  const digits = written.replace(/\D/g, "");
  // Many ids have nineteen digits, so a card that long counts only when it is written in groups.
  if (!ISSUED.test(digits.length === 19 && digits !== written ? digits.slice(0, 16) : digits)) return false;
  let sum = 0;
  for (let place = 0; place < digits.length; place++) {
    const digit = Number(digits[digits.length - 1 - place]) * (1 + (place % 2));
    sum += digit > 9 ? digit - 9 : digit;
  }
  return sum % 10 === 0;
}

/** Not the digits of a fraction, a hash or a UUID. */
const CARD = new RegExp(
  String.raw`[2-6]\d{3}(?<=${notAfter("A-Za-z0-9")}(?<!(?<![\d/-])\d{1,9}\.|\b[0-9a-fA-F]{4,8}-)\d{4})` +
    String.raw`(?:\d{10,12}|([ .\u00a0-])(?:\d{6}\1\d{4,5}|\d{4}\1\d{4}\1\d{4}))(?![A-Za-z0-9]|-[0-9a-fA-F]{4})`,
  "g",
);
const FIFTH_GROUP = /[ .\u00a0-]\d{3}(?!\d)/y;

export const paymentCards: Detector = {
  lengthMin: 14,
  scan(text, found) {
    eachMatch(CARD, text, ({ 0: written, 1: separator, index }) => {
      const longer = written + ((separator && matchAt(FIFTH_GROUP, text, index + written.length)?.[0]) ?? "");
      const card = isCard(written) ? written : longer !== written && isCard(longer) ? longer : undefined;
      if (card) found(index, index + card.length);
      return index + (card?.length ?? 4);
    });
  },
};
