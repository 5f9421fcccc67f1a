// The string formats that the published schemas use.
import * as z from "zod";

const DATE_TIME = /^(\d{4})-(\d\d)-(\d\d)[Tt ](\d\d):(\d\d):(\d\d)(?:\.\d+)?(?:[Zz]|([+-])(\d\d):(\d\d))$/;

/** RFC 3339, section 5.6. A leap second stands only at the end of a UTC day. */
function isDateTime(text: string): boolean {
  const parts = DATE_TIME.exec(text);
  if (!parts) return false;
  const at = (index: number) => Number(parts[index] ?? 0);
  const date = new Date(0);
  date.setUTCFullYear(at(1), at(2) - 1, at(3));
  if (date.getUTCMonth() !== at(2) - 1 || at(4) > 23 || at(5) > 59 || at(8) > 23 || at(9) > 59) return false;
  const minuteUtc = at(4) * 60 + at(5) - (parts[7] === "-" ? -1 : 1) * (at(8) * 60 + at(9));
  return at(6) < 60 || (at(6) === 60 && (minuteUtc + 1440) % 1440 === 1439);
}

const URI_PART = String.raw`(?:[\w\-.~!$&'()*+,;=:@/?]|%[\da-fA-F]{2})*`;
const URI_REFERENCE = new RegExp(
  String.raw`^(?:(?:[a-zA-Z][a-zA-Z\d+.-]*:)?//\[[\da-fA-F:.]+\])?${URI_PART}(?:#${URI_PART})?$`,
);

export const text = z.string().min(1);

export const dateTime = z
  .string()
  .refine(isDateTime, "is not a date and time such as 2027-01-31T09:00:00Z")
  .meta({ format: "date-time" });

export const uriReference = z
  .string()
  .refine((value) => URI_REFERENCE.test(value), "is not a URI; write a space as %20, and use / between folders")
  .meta({ format: "uri-reference" });

export function uniqueList<Item extends z.ZodType>(item: Item): z.ZodArray<Item> {
  return z
    .array(item)
    .refine((items) => new Set(items).size === items.length, "lists a value twice")
    .meta({ uniqueItems: true });
}

/** JSON Schema's `integer`, which unlike zod's has no upper bound. */
export const integer = z.number().refine(Number.isInteger, "must be a whole number").meta({ multipleOf: 1 });
