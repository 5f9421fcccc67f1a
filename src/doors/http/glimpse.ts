// The order in which a person reads a call's arguments. The console bundles this too.
import { isJsonObject, type Json, type JsonObject, textOf } from "../../formats/json.ts";

/** An object's `targets` come first, then its short members, so that a long text cannot push a recipient out of view. */
export function membersOf(value: JsonObject | Json[], targets: readonly string[]): [string, Json][] {
  if (Array.isArray(value)) return Object.entries(value);
  const first = new Set(targets);
  const isTarget = (member: Json) => [member].flat().some((item) => typeof item === "string" && first.has(item));
  const bulkOf = (member: Json) => (isTarget(member) ? -1 : Math.floor(Math.log2(1 + textOf(member).length / 40)));
  const sized = Object.entries(value).map((entry) => ({ entry, bulk: bulkOf(entry[1]) }));
  return sized.sort((a, b) => a.bulk - b.bulk).map(({ entry }) => entry);
}

/** The start of a call's arguments, on one line. */
export function glimpse(args: Json | undefined, targets: readonly string[] = []): string {
  const members = isJsonObject(args) ? membersOf(args, targets).slice(0, 20) : [];
  const parts = members.map(([name, value]) => `${name.slice(0, 80)}: ${textOf(value).slice(0, 80)}`);
  return parts
    .join(", ")
    .replace(/[\n\t]+/g, " ")
    .slice(0, 200)
    .toWellFormed();
}
