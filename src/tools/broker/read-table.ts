// Turns a source's bytes into a table. They are the very bytes whose hash was checked.
import { extname } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { isJsonObject, type Json, parseJson, textOf } from "../../formats/json.ts";
import { readCsv } from "./csv.ts";
import { type Cell, checkSize, type Table, unreadable } from "./table.ts";

const FORMATS = new Map<string, "csv" | "jsonl" | "sqlite">([
  ...[".csv", ".tsv", ".tab"].map((ending) => [ending, "csv"] as const),
  ...[".jsonl", ".ndjson"].map((ending) => [ending, "jsonl"] as const),
  ...[".sqlite", ".sqlite3", ".db"].map((ending) => [ending, "sqlite"] as const),
]);

/** Undefined for a file that is no table. */
export const formatOf = (path: string) => FORMATS.get(extname(path).toLowerCase());

export function textFrom(bytes: Uint8Array): string {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    if (!text.includes("\0")) return text;
  } catch {
    // Refused below.
  }
  throw unreadable("the file is not UTF-8 text", 'save it as UTF-8, which a spreadsheet calls "CSV UTF-8"');
}

function cellOf(value: Json | undefined): Cell {
  if (value === undefined || value === null || value === "") return null;
  return typeof value === "object" ? textOf(value) : value;
}

/** A member that few records have may be named after its data, as in a map by customer, so a sensitive table drops it. */
function readJsonLines(text: string, sensitive: boolean): Table {
  const records = text.split(/\r\n?|\n/).flatMap((line, index) => {
    if (line.trim() === "") return [];
    try {
      const record = parseJson(line);
      if (isJsonObject(record)) return [record];
    } catch {
      // Refused below.
    }
    throw unreadable(`line ${index + 1} is not a JSON object`, "write one object a line");
  });
  const counts = new Map<string, number>();
  for (const record of records) for (const name of Object.keys(record)) counts.set(name, (counts.get(name) ?? 0) + 1);
  const fewest = sensitive ? Math.min(10, Math.floor(records.length / 2) + 1) : 0;
  const columns = [...counts].flatMap(([name, count]) => (count >= fewest ? [name] : []));
  checkSize(records.length, columns.length);
  const rows = records.map((record) =>
    columns.map((name) => cellOf(Object.hasOwn(record, name) ? record[name] : null)),
  );
  return { columns, rows, decimal: "." };
}

function sqliteCell(value: unknown): Cell {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  return value instanceof Uint8Array ? "[binary]" : cellOf(value as Json);
}

function readFrom(database: DatabaseSync, wanted: string | undefined): Table {
  const query =
    "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\'";
  const names = database
    .prepare(query)
    .all()
    .map(({ name }) => String(name));
  const name =
    wanted === undefined && names.length === 1
      ? names[0]
      : names.find((one) => one.toLowerCase() === wanted?.toLowerCase());
  if (name === undefined) {
    const why =
      wanted === undefined ? "the database does not have exactly one table" : "the database has no such table";
    throw unreadable(why, "name the table in the source's uri, as in shop.db#orders");
  }
  const statement = database.prepare(`SELECT * FROM "${name.replaceAll('"', '""')}"`);
  statement.setReturnArrays(true);
  statement.setReadBigInts(true);
  const columns = statement.columns().map((column) => column.name);
  const rows: Cell[][] = [];
  for (const row of statement.iterate())
    checkSize(rows.push((row as unknown as unknown[]).map(sqliteCell)), columns.length);
  return { name, columns, rows, decimal: "." };
}

/** `livePath` is read in place of the bytes when the database has changes in its write-ahead log. */
function readSqlite(bytes: Uint8Array, wanted: string | undefined, livePath: string | undefined): Table {
  try {
    using database = new DatabaseSync(livePath ?? ":memory:", { readOnly: livePath !== undefined, timeout: 2000 });
    if (livePath === undefined) {
      // Bytes 18 and 19 of the header ask for a write-ahead log, which a database in memory cannot have.
      const image = Uint8Array.from(bytes).fill(1, 18, 20);
      (database as DatabaseSync & { deserialize(image: Uint8Array): void }).deserialize(image);
    }
    return readFrom(database, wanted);
  } catch (error) {
    throw (error as { code?: string }).code?.startsWith("ERR_")
      ? unreadable("the file is not a readable SQLite database")
      : error;
  }
}

export interface TableFile {
  path: string;
  bytes: Uint8Array;
  table?: string | undefined;
  hasLog: boolean;
  sensitive: boolean;
}

export function readTable({ path, bytes, table, hasLog, sensitive }: TableFile): Table {
  const format = formatOf(path);
  if (format === "sqlite") return readSqlite(bytes, table, hasLog ? path : undefined);
  if (/\.(?:xls[xmb]?|ods|numbers)$/i.test(path))
    throw unreadable("a spreadsheet's own format is not read", 'save the sheet as "CSV UTF-8", and name that file');
  if (format === undefined)
    throw unreadable("it is not a CSV, JSON Lines or SQLite table", "read a document with context.read");
  return format === "csv" ? readCsv(textFrom(bytes)) : readJsonLines(textFrom(bytes), sensitive);
}
