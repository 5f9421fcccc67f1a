import type { Policy } from "../config/policy.ts";
import type { Total } from "../config/sections/policy.ts";
import type { ToolSpec } from "../config/sections/tools.ts";
import type { Json, JsonObject } from "../formats/json.ts";
import { quote } from "../formats/text.ts";
import { fieldTexts, fieldValues } from "./fields.ts";
import { deny } from "./reasons.ts";
import type { History, Payment, Reason, RunFacts } from "./types.ts";

const THREE_DECIMALS = new Set(["BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"]);
const NO_DECIMALS = new Set("BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF".split(" "));

/** ISO 4217: how many minor units make a major one. */
const minorUnits = (currency = "") => (NO_DECIMALS.has(currency) ? 1 : THREE_DECIMALS.has(currency) ? 1000 : 100);

/** A text counts only in the one form that every reader takes the same way: `1,500` and `1e3` do not. */
function amountOf(value: Json): number {
  if (typeof value === "number") return value;
  return typeof value === "string" && /^\d+(\.\d+)?$/.test(value) ? Number(value) : Number.NaN;
}

/** What a call pays. Several amounts in one call are added up. */
export function readPayment(fields: NonNullable<ToolSpec["payment"]>, args: JsonObject): Payment | Reason {
  const currencies = fieldTexts(args, fields.currency).map((currency) => currency.toUpperCase());
  const scale =
    fields.unit === "minor" ? 1 : Math.max(minorUnits(currencies[0]), ...new Set(currencies.map(minorUnits)));
  const amounts = fieldValues(args, fields.amount);
  let cents = amounts.length > 0 ? 0 : Number.NaN;
  for (const value of amounts) {
    const amount = amountOf(value);
    // 19.99 * 100 is 1998.9999999999998. A real fraction of a cent rounds up, so that a limit is never passed.
    if (fields.unit === "major" && amount >= 0) cents += Math.ceil(Number((amount * scale).toPrecision(15)));
    else cents += amount >= 0 && Number.isInteger(amount) ? amount : Number.NaN;
  }
  if (Number.isSafeInteger(cents)) return { cents, currencies, merchants: fieldTexts(args, fields.merchant) };
  const value = fieldTexts(args, fields.amount).join(", ");
  const kind = fields.unit === "minor" ? "a whole number of cents" : "a plain number";
  const message = `The amount ${fields.amount} ${amounts.length > 0 ? `is ${quote(value)}` : "is missing"}`;
  return deny("INVALID_AMOUNT", "payment.amount", message, { value, hint: `Give ${kind}, zero or more` });
}

export const totalKey = ({ per, window = "" }: Total): string => `${per}:${window}`;

function checkListed(code: string, kind: string, given: string[], list: string[], reasons: Reason[]): void {
  const plain = (text: string) => text.replaceAll(" ", "").toUpperCase();
  const same = (one: string, other: string) =>
    one === other || (/^[a-z]{2}\d\d|^[a-z]{3}$/i.test(one) && plain(one) === plain(other));
  for (const value of given.length > 0 ? given : [""]) {
    if (list.some((listed) => same(listed, value))) continue;
    const message = value ? `The ${kind} ${quote(value)} is not allowed` : `The call names no ${kind}`;
    reasons.push(deny(code, `limits.${kind}_allowlist`, message, { value, hint: `Use one of: ${list.join(", ")}` }));
  }
}

export function checkPayment(
  policy: Policy,
  run: RunFacts,
  spec: ToolSpec,
  { cents, currencies, merchants }: Payment,
  history: History,
  reasons: Reason[],
): void {
  const { max_amount_cents: max, currency_allowlist, merchant_allowlist, totals } = policy.document.limits;
  if (max !== undefined && cents > max) {
    const message = `${cents} cents is above the limit of ${max} for one payment`;
    const hint = "Leave this payment to a person; do not split it";
    reasons.push(deny("AMOUNT_OVER_LIMIT", "limits.max_amount_cents", message, { value: String(cents), hint }));
  }
  if (currency_allowlist && spec.payment?.currency) {
    checkListed("CURRENCY_NOT_ALLOWED", "currency", currencies, currency_allowlist, reasons);
  }
  if (merchant_allowlist) checkListed("MERCHANT_NOT_ALLOWED", "merchant", merchants, merchant_allowlist, reasons);
  if (history.reserved) return;
  totals?.forEach((total, index) => {
    const paid = history.paid?.[totalKey(total)] ?? (total.per === "run" && !total.window ? run.spent.cents : 0);
    if (paid + cents <= total.max_cents) return;
    const scope = `per ${total.per}${total.window ? ` in ${total.window}` : ""}`;
    const message = `${cents} cents on top of ${paid} would pass the total of ${total.max_cents} ${scope}`;
    const hint = `At most ${Math.max(0, total.max_cents - paid)} cents are left`;
    reasons.push(deny("TOTAL_OVER_LIMIT", `limits.totals[${index}]`, message, { value: String(cents), hint }));
  });
}
