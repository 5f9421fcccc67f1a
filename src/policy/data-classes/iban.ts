/** ISO 13616: the countries that use each length. */
const IBAN_COUNTRIES: Record<number, string> = {
  15: "NO",
  16: "BE",
  18: "DK FI FK FO GL NL SD",
  19: "MK SI",
  20: "AT BA EE KZ LT LU MN XK",
  21: "CH HR LI LV",
  22: "BG BH CR DE GB GE IE ME RS VA",
  23: "AE GI IL IQ OM SO TL",
  24: "AD CZ ES MD PK RO SA SE SK TN VG",
  25: "LY PT ST",
  26: "IS TR",
  27: "BI DJ FR GR IT MC MR SM",
  28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
  29: "BR EG PS QA UA",
  30: "JO KW MU YE",
  31: "MT SC",
  32: "LC",
  33: "RU",
};
let ibanLengths: Map<string, number> | undefined;

export function ibanLength(country: string): number | undefined {
  ibanLengths ??= new Map(
    Object.entries(IBAN_COUNTRIES).flatMap(([length, list]) => list.split(" ").map((code) => [code, Number(length)])),
  );
  return ibanLengths.get(country);
}

/** For upper case with no blanks. */
export function isIban(plain: string): boolean {
  if (plain.length !== ibanLength(plain.slice(0, 2))) return false;
  let rest = 0;
  for (const character of plain.slice(4) + plain.slice(0, 4)) {
    const value = Number.parseInt(character, 36);
    rest = (rest * (value > 9 ? 100 : 10) + value) % 97;
  }
  return rest === 1;
}
