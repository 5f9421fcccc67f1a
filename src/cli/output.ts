// Printing for a terminal. Text from users, models and tools goes through `visible`, so it can move no cursor.
import { styleText } from "node:util";
import type { JsonObject } from "../formats/json.ts";
import { visible } from "../formats/text.ts";

type Style = Parameters<typeof styleText>[0];

/** Untrusted text on one line, cut to `lengthMax`. */
export function oneLine(text: string, lengthMax = Number.POSITIVE_INFINITY): string {
  const flat = visible(text.slice(0, lengthMax + 1).replace(/[\n\t]+/g, " "));
  return flat.length > lengthMax ? `${flat.slice(0, lengthMax - 1).toWellFormed()}…` : flat;
}

export const paint = (style: Style, text: string): string => styleText(style, visible(text));

export function print(text = ""): void {
  process.stdout.write(`${text}\n`);
}

/** JSON that is also safe on a terminal: `JSON.stringify` leaves C1 controls and direction marks as they are. */
export function jsonText(value: unknown): string {
  const escaped = (text: string) =>
    text.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return JSON.stringify(value, null, 2).replace(/[\x7f-\x9f\p{Cf}\p{Zl}\p{Zp}]/gu, escaped);
}

export function printJson(value: unknown): void {
  print(jsonText(value));
}

/** Aligned columns. The first row is the heading. */
export function printTable(rows: string[][]): void {
  const cells = rows.map((row) => row.map((cell) => oneLine(cell)));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0),
  );
  cells.forEach((row, index) => {
    const line = row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join("  ")
      .trimEnd();
    print(index === 0 ? styleText("dim", line) : line);
  });
}

/** A span of time in its largest unit, such as `3 min`. */
export function span(ms: number): string {
  const units = [
    ["d", 86_400_000],
    ["h", 3_600_000],
    ["min", 60_000],
  ] as const;
  const [name, size] = units.find(([, length]) => ms >= length) ?? ["s", 1000];
  return `${Math.max(0, Math.round(ms / size))} ${name}`;
}

/** Named lines under a heading. One with no text is left out. */
export function printFields(fields: Record<string, string | undefined>): void {
  for (const [name, text] of Object.entries(fields))
    if (text) print(`  ${paint("dim", name.padEnd(9))} ${oneLine(text, 200)}`);
}

/** A call's arguments at a glance: a lone text as it is, else each by name. */
export function argumentsLine(args: JsonObject, lengthMax: number): string {
  const entries = Object.entries(args).slice(0, 20);
  const [first] = entries;
  if (entries.length === 1 && typeof first?.[1] === "string") return oneLine(first[1], lengthMax);
  return oneLine(entries.map(([name, value]) => `${name}=${oneLine(JSON.stringify(value), 60)}`).join(" "), lengthMax);
}
