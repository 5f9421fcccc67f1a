// A query, and its exact answer from a table that is not sensitive.
import { RemitError } from "../../formats/errors.ts";
import type { JsonObject } from "../../formats/json.ts";
import { nearest, quote } from "../../formats/text.ts";
import { checkOneUnit, type DecimalMark, numbersOf } from "./numbers.ts";
import { columnIndex, columnKind, plain, type Table } from "./table.ts";

export interface Query {
  shape: "presence" | "schema" | "sample" | "aggregate" | "rows";
  operation?: "count" | "sum" | "mean";
  column?: string;
  where?: { column: string; equals: string | number | boolean };
  offset?: number;
  limit?: number;
}

const ROWS_DEFAULT = 50;
export const SAMPLE_ROWS = 3;

export const schemaOf = (table: Table): JsonObject[] =>
  table.columns.map((name, column) => ({ name, type: columnKind(table, column) }));

/** The places of the rows whose cell in `column` is `value`. `100` also finds `100.00`. */
export function rowsWhere({ rows }: Table, column: number, value: string | number | boolean): number[] {
  const wanted = valueKey(value);
  const found: number[] = [];
  for (let row = 0; row < rows.length; row++) if (valueKey(rows[row]?.[column] ?? null) === wanted) found.push(row);
  return found;
}

export const valueKey = (value: Parameters<typeof plain>[0]): string =>
  plain(value).replace(/^(-?\d+)(?:\.00?|(\.\d)0)$/, "$1$2");

/** The sum or mean of the numbers in some rows, and how many there are. */
export function total(numbers: readonly (number | null)[], rows: readonly number[], operation: "sum" | "mean") {
  const present = rows.filter((row) => numbers[row] !== null);
  const sum = present.reduce((sofar, row) => sofar + (numbers[row] ?? 0), 0);
  const value = operation === "sum" ? sum : sum / present.length;
  return { present, value: Number.isFinite(value) ? Number(value.toPrecision(15)) : null };
}

function findColumn(table: Table, name: string | undefined): number {
  const column = name === undefined ? -1 : columnIndex(table, name);
  if (column >= 0) return column;
  const meant = name && nearest(name, table.columns);
  const hint = meant ? `did you mean ${quote(meant)}?` : "the shape schema lists the columns";
  throw new RemitError(
    "INVALID_INPUT",
    name === undefined ? "the query needs a column" : `there is no column ${quote(name)}`,
    { hint },
  );
}

export function answerOpenly(table: Table, query: Query, decimal: DecimalMark | undefined): JsonObject {
  const { shape, where, operation = "count", offset = 0 } = query;
  if (shape === "schema") return { shape, columns: schemaOf(table), rows: table.rows.length };
  if (shape === "presence" && !where && query.column !== undefined)
    return { shape, present: columnIndex(table, query.column) >= 0 };
  const rows = where ? rowsWhere(table, findColumn(table, where.column), where.equals) : [...table.rows.keys()];
  if (shape === "presence") return { shape, present: rows.length > 0 };
  if (shape === "aggregate") {
    if (operation === "count") return { shape, operation, value: rows.length };
    const column = findColumn(table, query.column);
    const numbers = numbersOf(table, column, decimal, false);
    checkOneUnit(table, column, rows);
    return { shape, operation, value: total(numbers, rows, operation).value };
  }
  const page = rows.slice(offset, offset + (query.limit ?? (shape === "sample" ? SAMPLE_ROWS : ROWS_DEFAULT)));
  const recordOf = (row: number) =>
    Object.fromEntries(table.columns.map((name, column) => [name, table.rows[row]?.[column] ?? null]));
  return { shape, rows: page.map(recordOf), total: rows.length };
}
