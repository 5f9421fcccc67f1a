// Reads a table as a spreadsheet saves it: any usual separator, a title above the header, empty rows, rows of totals.
import { parse } from "csv-parse/sync";
import { type Cell, checkSize, kindOf, type Table, unreadable } from "./table.ts";
import { withoutTotals } from "./totals.ts";

const SEPARATORS = [",", ";", "\t", "|"];
const PROBED_ROWS = 60;

function records(text: string, delimiter: string, to?: number): string[][] {
  const options = { relax_column_count: true, relax_quotes: true, ltrim: delimiter !== "\t", skip_empty_lines: true };
  const found = parse(text, { ...options, delimiter, record_delimiter: ["\r\n", "\n", "\r"], to });
  return found.filter((record) => record.some((cell) => cell.trim() !== ""));
}

const filled = (record: string[]) => record.filter((cell) => cell.trim() !== "").length;

/** The width that most records have, and their share. */
function usualWidth(found: string[][]): { width: number; share: number } {
  const counts = [...Map.groupBy(found, (record) => record.length)].map(([width, like]) => ({
    width,
    share: like.length / found.length,
  }));
  return counts.sort((a, b) => b.share - a.share || b.width - a.width)[0] ?? { width: 0, share: 0 };
}

/** The separator that splits the first rows most evenly. A comma loses a tie, since it is also a decimal mark. */
function separatorOf(text: string): string {
  const head = text.slice(0, 256 * 1024);
  const tried = SEPARATORS.filter((separator) => head.includes(separator)).map((separator) => {
    try {
      const found = records(
        text.length > head.length ? head.slice(0, head.lastIndexOf("\n")) : head,
        separator,
        PROBED_ROWS,
      );
      const split = found.filter((record) => record.length > 1);
      const { width, share } = usualWidth(split);
      return { separator, width, score: (share * split.length) / found.length };
    } catch {
      return { separator, width: 0, score: 0 };
    }
  });
  const ranked = tried.filter(({ score }) => score > 0.3).reverse();
  return ranked.sort((a, b) => b.score - a.score || b.width - a.width)[0]?.separator ?? ",";
}

/** A name, or a year or a date as in a table by periods. */
const namesColumn = (cell: string, index: number) =>
  cell === "" || kindOf(cell) === "text" || (index > 0 && /^(?:19|20)\d\d$/.test(cell));

function headerIndex(found: string[][]): number {
  const first = found.slice(0, PROBED_ROWS);
  const widest = Math.max(...first.map(filled));
  const index = first.findIndex((record, at) => {
    const count = filled(record);
    const next = found[at + 1];
    // A title or a note is narrower than the row of names below it.
    const aboveHeader = next && filled(next) > count && next.every((cell, column) => namesColumn(cell.trim(), column));
    return (
      count === widest || (count > 1 && count >= widest - 1 && !aboveHeader) || (count > widest / 2 && !aboveHeader)
    );
  });
  const header = found[index] ?? [];
  const repeats = (name: string, column: number) =>
    name !== "" && first.slice(index + 1).some((row) => row[column] === name);
  const repeatsInFull = first.slice(index + 1).some((row) => row.join() === header.join());
  if (header.every((cell, column) => namesColumn(cell.trim(), column)) && (repeatsInFull || !header.some(repeats)))
    return index;
  throw unreadable("the table's first row holds data, not the columns' names", "add a header row");
}

export function readCsv(whole: string): Table {
  const [declaration = "", declared] = /^"?sep=(.)"?\r?\n/i.exec(whole) ?? [];
  const text = whole.slice(declaration.length);
  const separator = declared ?? separatorOf(text);
  let found: string[][];
  try {
    found = records(text, separator);
  } catch (error) {
    const line = (error as { lines?: number }).lines;
    throw unreadable(
      `a quotation mark is not closed, at or before line ${line}`,
      "save the table again from its program",
    );
  }
  if (found.length === 0) throw unreadable("the table is empty");
  const start = headerIndex(found);
  const header = (found[start] as string[]).map((name) => name.trim());
  const body = found
    .slice(start + 1)
    .filter((record) => record[0] !== found[start]?.[0] || record.join() !== found[start]?.join());
  // Notes below the data are not records.
  while (
    header.length > 2 &&
    body.length > 0 &&
    filled(body.at(-1) as string[]) === 1 &&
    isNote(body.at(-1) as string[])
  )
    body.pop();
  checkSize(body.length, header.length);
  const long = body.findIndex((record) => record.length > header.length && filled(record.slice(header.length)) > 0);
  if (long >= 0) {
    throw unreadable(
      `data row ${long + 1} has more cells than the header`,
      "put quotation marks around a value that holds the separator",
    );
  }
  const used = [...header.keys()].filter(
    (column) => header[column] !== "" || body.some((record) => record[column]?.trim()),
  );
  const columns: string[] = [];
  for (const column of used) {
    const name = header[column]?.replace(/\s+/g, " ") || `column ${column + 1}`;
    columns.push(columns.includes(name) ? `${name} (${column + 1})` : name);
  }
  const rows = body.map((record) => used.map((column): Cell => cellOf(record[column])));
  return { columns, rows: withoutTotals(rows), decimal: separator === "," ? "." : undefined };
}

const isNote = (record: string[]) => /^(?:#|```|.*\S\s+\S+\s+\S|\S+:\s)/.test(record.join("").trim().slice(0, 200));

/** Excel keeps leading zeros by writing `="007"`. */
function cellOf(written: string | undefined): Cell {
  const text = written?.trim() ?? "";
  return text === "" ? null : text.startsWith('="') && text.endsWith('"') ? text.slice(2, -1) : text;
}
