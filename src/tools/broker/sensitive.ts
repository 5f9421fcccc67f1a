// Answers about a sensitive table, in five shapes: presence, schema, a masked sample, a banded aggregate, a refusal.
import { isDeepStrictEqual } from "node:util";
import type { JsonObject } from "../../formats/json.ts";
import { sha256Hex } from "../../ledger/hash.ts";
import { maskOf } from "../../policy/data-classes/masks.ts";
import { checkOneUnit, type DecimalMark, numbersOf } from "./numbers.ts";
import { type Query, rowsWhere, SAMPLE_ROWS, schemaOf, total, valueKey } from "./query.ts";
import { columnIndex, columnKind, plain, type Table } from "./table.ts";

export function refusal(code: string, message: string): JsonObject {
  return { shape: "refusal", code, message };
}

/** One wording for an unknown column and an unfit one, so that it confirms no name. */
export const UNANSWERABLE = refusal("UNANSWERABLE", "The table cannot answer this query");
const TOO_NARROW = refusal("TOO_NARROW", "The answer would describe too few records");
export const NEAR_REPEAT = refusal("NEAR_REPEAT", "With an earlier query, this one would narrow down a record");

/** What is kept of an answered query, to tell a near-repeat. Names and values are salted hashes. */
export interface Trace {
  /** A presence query: its column and value, whole and with each one character left out. */
  probe?: string[];
  /** An aggregate: the column and value that chose its rows, and the column whose empty cells it left out. */
  group?: { where?: [column: string, value: string] | undefined; over?: string | undefined };
}

export interface Terms {
  salt: string;
  groupMin: number;
  decimal: DecimalMark | undefined;
}

export interface Draft {
  answer: JsonObject;
  trace?: Trace;
  /** Whether giving this answer after that one would single out a record. */
  narrows?(earlier: Trace): boolean;
}

/** The step of the series 1, 2, 5, 10, 20 and so on that holds a value. */
export function bandOf(value: number): { atLeast: number; below: number } {
  if (Math.abs(value) < 1) return { atLeast: -1, below: 1 };
  const decade = 10 ** Number(Math.abs(value).toExponential().split("e")[1]);
  const steps = [1, 2, 5, 10].map((step) => step * decade * Math.sign(value)).sort((a, b) => a - b);
  const atLeast = steps.findLast((step) => step <= value) as number;
  return { atLeast, below: steps.find((step) => step > value) ?? atLeast / 2 };
}

function countBand(count: number, groupMin: number) {
  if (count < groupMin) return { atLeast: 0, below: groupMin };
  const { atLeast, below } = bandOf(count);
  // The first band above the minimum could otherwise hold a single count.
  const first = bandOf(bandOf(groupMin * 2 - 1).atLeast).below;
  return count < first ? { atLeast: groupMin, below: first } : { atLeast, below };
}

const PROBE_LENGTH_MAX = 200;

/** Answers queries on one table. It remembers which rows each earlier aggregate covered. */
export class SensitiveTable {
  readonly #table: Table;
  readonly #terms: Terms;
  readonly #groups = new Map<number, Map<string, number[]>>();
  readonly #numbers = new Map<number, (number | null)[]>();

  static readonly #latest = new WeakMap<Table, SensitiveTable>();

  static of(table: Table, terms: Terms): SensitiveTable {
    const known = SensitiveTable.#latest.get(table);
    if (known && isDeepStrictEqual(known.#terms, terms)) return known;
    const made = new SensitiveTable(table, terms);
    SensitiveTable.#latest.set(table, made);
    return made;
  }

  private constructor(table: Table, terms: Terms) {
    this.#table = table;
    this.#terms = terms;
  }

  #hash(text: string): string {
    return sha256Hex(`${this.#terms.salt}\n${text}`).slice(0, 12);
  }

  #columnHash(column: number): string {
    return this.#hash(plain(this.#table.columns[column] ?? null));
  }

  #columnOf(hash: string | undefined): number {
    return hash === undefined ? -1 : this.#table.columns.findIndex((_, column) => this.#columnHash(column) === hash);
  }

  #numbersOf(column: number): (number | null)[] {
    if (!this.#numbers.has(column)) {
      // Over the whole column: a refusal that depended on the chosen rows would tell of them.
      checkOneUnit(this.#table, column, this.#table.rows.keys());
      this.#numbers.set(column, numbersOf(this.#table, column, this.#terms.decimal, true));
    }
    return this.#numbers.get(column) as (number | null)[];
  }

  /** The rows that an earlier aggregate covers in the table as it is now. */
  #rowsOf({ where, over }: NonNullable<Trace["group"]>): number[] {
    const { rows } = this.#table;
    const column = this.#columnOf(where?.[0]);
    if (column >= 0 && !this.#groups.has(column)) {
      const all = Map.groupBy(rows.keys(), (row) => valueKey(rows[row]?.[column] ?? null));
      const large = [...all].filter(([, members]) => members.length >= this.#terms.groupMin);
      this.#groups.set(column, new Map(large.map(([value, members]) => [this.#hash(value), members])));
    }
    const chosen = where ? (this.#groups.get(column)?.get(where[1]) ?? []) : [...rows.keys()];
    const summed = this.#columnOf(over);
    return summed < 0 ? chosen : chosen.filter((row) => rows[row]?.[summed] !== null);
  }

  #presence({ column, where }: Query): Draft {
    const shape = "presence";
    if (!where) {
      const present = column === undefined ? this.#table.rows.length > 0 : columnIndex(this.#table, column) >= 0;
      return { answer: { shape, present } };
    }
    const index = columnIndex(this.#table, where.column);
    const value = valueKey(where.equals);
    if (index < 0 || column !== undefined || value.length > PROBE_LENGTH_MAX) return { answer: UNANSWERABLE };
    const spellings = [
      value,
      ...Array.from(value.length > 1 ? value : "", (_, at) => value.slice(0, at) + value.slice(at + 1)),
    ];
    const probe = spellings.map((spelling) => this.#hash(`${this.#columnHash(index)}\n${spelling}`));
    const near = new Set(probe);
    return {
      answer: { shape, present: rowsWhere(this.#table, index, where.equals).length > 0 },
      trace: { probe },
      narrows: (earlier) => earlier.probe?.[0] !== probe[0] && (earlier.probe ?? []).some((hash) => near.has(hash)),
    };
  }

  #aggregate({ operation = "count", column, where }: Query): Draft {
    const { groupMin } = this.#terms;
    const table = this.#table;
    const filter = where ? columnIndex(table, where.column) : 0;
    const summed = operation === "count" || column === undefined ? -1 : columnIndex(table, column);
    if (filter < 0 || (operation !== "count" && (summed < 0 || columnKind(table, summed) !== "number")))
      return { answer: UNANSWERABLE };
    let rows = where ? rowsWhere(table, filter, where.equals) : [...table.rows.keys()];
    let band: JsonObject = countBand(rows.length, groupMin);
    if (operation !== "count") {
      const { present, value } = total(this.#numbersOf(summed), rows, operation);
      [rows, band] = [present, bandOf(value ?? 0)];
    }
    if (rows.length < groupMin && (where || operation !== "count")) return { answer: TOO_NARROW };
    const members = new Set(rows);
    const group = {
      where: where && ([this.#columnHash(filter), this.#hash(valueKey(where.equals))] as [string, string]),
      over: summed < 0 ? undefined : this.#columnHash(summed),
    };
    const tooClose = (other: number[]) => {
      const apart = rows.length + other.length - 2 * other.filter((row) => members.has(row)).length;
      return apart > 0 && apart < groupMin;
    };
    // Whoever knows the whole table's figure would learn that of the few rows left out.
    if (where && tooClose(this.#rowsOf({ over: group.over }))) return { answer: TOO_NARROW };
    return {
      answer: { shape: "aggregate", operation, band },
      trace: { group },
      narrows: (earlier) =>
        Boolean(earlier.group && (where ?? earlier.group.where) && tooClose(this.#rowsOf(earlier.group))),
    };
  }

  draft(query: Query): Draft {
    const { shape, where, offset, limit } = query;
    if (shape === "presence") return this.#presence(query);
    if (shape === "aggregate") return this.#aggregate(query);
    if (shape === "rows" || where || offset !== undefined || limit !== undefined) {
      return {
        answer: refusal(
          "SENSITIVE",
          "A sensitive table gives presence, its schema, a masked sample and banded aggregates",
        ),
      };
    }
    const columns = schemaOf(this.#table);
    const { length } = this.#table.rows;
    if (shape === "schema") return { answer: { shape, columns, rows: countBand(length, this.#terms.groupMin) } };
    // Every row of the sample is alike, so that it shows neither a value's length nor an empty cell nor a small count.
    const masked = Object.fromEntries(columns.map(({ name, type }) => [name, maskOf(String(type))]));
    return { answer: { shape, rows: Array.from({ length: length === 0 ? 0 : SAMPLE_ROWS }, () => masked) } };
  }
}
