// Numbers as spreadsheets write them: with a currency, in brackets, with either decimal mark.
import { type Cell, isBlank, kindOf, type Table, UNIT, unreadable } from "./table.ts";

export type DecimalMark = "." | ",";

const digitsOf = (text: string) => text.replace(/kr\.|[eE][-+]?\d+|[^\d.,]/g, "");

/** The decimal mark that one number shows. `1,234` shows none: it is `open`. */
function markOf(text: string): DecimalMark | "open" | undefined {
  const digits = digitsOf(text);
  const at = Math.max(digits.lastIndexOf("."), digits.lastIndexOf(","));
  if (at < 0) return undefined;
  const last = digits[at] as DecimalMark;
  if (digits.indexOf(last) < at) return last === "." ? "," : ".";
  return /^[1-9]\d{0,2}[.,]\d{3}$/.test(digits) && !/\d['’\s]\d|\d[eE][-+\d]/.test(text) ? "open" : last;
}

export function numberOf(text: string, mark: DecimalMark): number {
  const digits = digitsOf(text)
    .replaceAll(mark === "." ? "," : ".", "")
    .replace(",", ".");
  const exponent = /\d([eE][-+]?\d+)/.exec(text)?.[1] ?? "";
  return (/^\D*[-−(]|-$/.test(text) ? -1 : 1) * Number(digits + exponent);
}

/** Dollars and euros have no sum. */
export function checkOneUnit({ rows }: Table, column: number, chosen: Iterable<number>): void {
  let first: string | undefined;
  for (const row of chosen) {
    const cell = rows[row]?.[column];
    const unit = typeof cell === "string" && !isBlank(cell) ? UNIT.exec(cell)?.[0] : undefined;
    first ??= unit;
    if (unit !== undefined && unit !== first)
      throw unreadable("the column mixes currencies or units", "give each its own column, or convert them to one");
  }
}

/**
 * A column's numbers, with null for an empty cell. It throws where a guess could be wrong. `discreet` keeps the row out
 * of the message.
 */
export function numbersOf(
  table: Table,
  column: number,
  given: DecimalMark | undefined,
  discreet: boolean,
): (number | null)[] {
  const where = (row: number) => (discreet ? "a cell" : `the cell in data row ${row + 1}`);
  const cells = table.rows.map((row): Cell => (isBlank(row[column]) ? null : (row[column] as Cell)));
  const marks = new Map<string | undefined, number>();
  cells.forEach((cell, row) => {
    if (cell === null || typeof cell === "number" || (typeof cell === "string" && /^-?\d{1,15}$/.test(cell))) return;
    if (kindOf(cell) !== "number") throw unreadable(`${where(row)} of the column is not a number`);
    marks.set(markOf(String(cell)), row);
  });
  if (marks.has(".") && marks.has(",")) {
    throw unreadable("the column mixes decimal points and decimal commas", "save the table again with one of them");
  }
  const mark = marks.has(".") ? "." : marks.has(",") ? "," : (given ?? table.decimal);
  const open = marks.get("open");
  if (mark === undefined && open !== undefined) {
    const hint = 'set broker.decimal to "." or "," in remit.yaml';
    throw unreadable(`${where(open)} has a mark that may be a decimal mark or part thousands`, hint);
  }
  return cells.map((cell, row) => {
    const number = typeof cell === "string" ? numberOf(cell, mark ?? ".") : (cell as number | null);
    if (Number.isNaN(number)) throw unreadable(`${where(row)} of the column is not a number`);
    return number;
  });
}
