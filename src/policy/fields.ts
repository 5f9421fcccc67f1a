import { type Json, textOf, valuesAt } from "../formats/json.ts";

/** Dotted paths come from configs, so there are few of them. */
const split = new Map<string, string[]>();

/** The values at one or several dotted paths of remit.yaml. */
export function fieldValues(data: Json, paths: string | readonly string[] | undefined, found: Json[] = []): Json[] {
  if (typeof paths === "string") {
    if (!split.has(paths)) split.set(paths, paths.split("."));
    return valuesAt(data, split.get(paths) ?? [], found);
  }
  if (paths) for (const path of paths) fieldValues(data, path, found);
  return found;
}

export function fieldTexts(data: Json, paths: string | readonly string[] | undefined): string[] {
  return fieldValues(data, paths).map(textOf);
}
