// A table in memory, whatever file it came from.
import { RemitError } from "../../formats/errors.ts";

export type Cell = string | number | boolean | null;

export interface Table {
  /** Its name, in a file that can hold several. */
  name?: string;
  columns: string[];
  /** Each row has one cell a column. An empty cell is null. */
  rows: Cell[][];
  /** The decimal mark that the file's format implies, for numbers that leave it open. */
  decimal: "." | undefined;
}

export const CELLS_MAX = 20_000_000;
export const COLUMNS_MAX = 2000;

/** No message about a table's file quotes it: the table may be sensitive. */
export const unreadable = (why: string, hint?: string): RemitError => new RemitError("INVALID_INPUT", why, { hint });

export function checkSize(rows: number, columns: number): void {
  if (columns <= COLUMNS_MAX && rows * columns <= CELLS_MAX) return;
  throw new RemitError("LIMIT_EXCEEDED", `a table has at most ${COLUMNS_MAX} columns and 20 million cells`);
}

/** Names and values are the same whatever their letter case and the blanks around them. */
export const plain = (cell: Cell): string =>
  String(cell ?? "")
    .trim()
    .normalize("NFKC")
    .toLowerCase();

export function columnIndex({ columns }: Table, name: string): number {
  const loose = (text: string) => plain(text).replace(/[\s_-]+/g, " ");
  const exact = columns.indexOf(name);
  return exact >= 0 ? exact : columns.findIndex((column) => loose(column) === loose(name));
}

export type Kind = "number" | "date" | "boolean" | "email" | "text";

const SIGN = String.raw`[A-Z]{0,2}\p{Sc}|kr\.?|zł|Kč|Ft`;
/** A number's currency, or its per cent sign. */
export const UNIT = new RegExp(`${SIGN}|[A-Z]{3}|%`, "u");
const AMOUNT = String.raw`[-+−(]?\s?(?:${SIGN}|[A-Z]{3} )?\s*[-−(]?(?:\d[\d.,'’\s]*|[.,]\d+)(?:[eE][-+]?\d+)?\s?(?:${UNIT.source})?[-)]?`;
/** The accounting format writes zero as a dash beside the currency. */
const NUMBER = new RegExp(String.raw`^(?:${AMOUNT}|(?:${SIGN})\s*-|-\s*(?:${SIGN}))$`, "u");
const DATE =
  /^(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d|\d{4})|\d\d?[ -][a-z]{3,9}[ -]\d{2,4}|[a-z]{3,9} \d\d?, \d{4})(?:[T ]\d.*)?$/i;

export function kindOf(cell: Exclude<Cell, null>): Kind {
  if (typeof cell !== "string") return typeof cell === "number" ? "number" : "boolean";
  if (cell.length > 320) return "text";
  if (DATE.test(cell)) return "date";
  if (cell.length <= 40 && NUMBER.test(cell)) return "number";
  if (/^(?:true|false)$/i.test(cell)) return "boolean";
  return /^[^\s@]+@[^\s@]+$/.test(cell) ? "email" : "text";
}

/** What spreadsheets and their users write for "no value". */
export const isBlank = (cell: Cell | undefined): cell is null | undefined =>
  cell === null ||
  cell === undefined ||
  (typeof cell === "string" && /^(?:-{1,2}|[–—]|#?n\/?a|null|none|nan)$/i.test(cell));

/** The kind of most of a column's first values. */
export function columnKind({ rows }: Table, column: number): Kind {
  const counts = new Map<Kind, number>();
  for (const row of rows.slice(0, 1000)) {
    const cell = row[column];
    if (!isBlank(cell)) counts.set(kindOf(cell), (counts.get(kindOf(cell)) ?? 0) + 1);
  }
  return [...counts].sort((a, b) => b[1] - a[1])[0]?.[0] ?? "text";
}
