// The credentials that this process holds. Whatever they look like, they are masked wherever a tool echoes them.
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { expandHome } from "../../config/home.ts";
import type { Policy } from "../../config/policy.ts";
import type { Credential } from "../../config/sections/data.ts";
import type { Detector } from "./masks.ts";

/** A shorter value would mask ordinary text. */
const LENGTH_MIN = 6;
const held = new Set<string>();
const spellings = new Set<string>();

/** The part of its base64 form that is the same whatever surrounds it, for each place that it can take in a group. */
function inBase64(value: string): string[] {
  return [0, 1, 2].map((shift) => {
    const bytes = Buffer.from(" ".repeat(shift) + value);
    return bytes.toString("base64").slice(Math.ceil((shift * 4) / 3), Math.floor((bytes.length * 4) / 3));
  });
}

/** From now on `value` is masked in every output, payload and error of this process, also if encoded in a usual way. */
export function protectSecret(value: string): void {
  if (value.length < LENGTH_MIN || held.has(value)) return;
  held.add(value);
  const escaped = JSON.stringify(value).slice(1, -1);
  const encoded = [escaped, escaped.replaceAll("/", "\\/"), encodeURIComponent(value.toWellFormed())];
  for (const spelling of [value, ...encoded, ...inBase64(value)]) spellings.add(spelling);
}

/** A credential's value as it is now, or undefined if it is not set. */
export function readCredential({ document }: Policy, { env, file }: Credential): string | undefined {
  let value = env === undefined ? undefined : process.env[env];
  try {
    if (file !== undefined) value = readFileSync(resolve(document.workspace, expandHome(file)), "utf8");
  } catch {
    return undefined;
  }
  value = value?.trim();
  if (value) protectSecret(value);
  return value || undefined;
}

export const holdsLiterals = (): boolean => held.size > 0;

export const literals: Detector = {
  lengthMin: LENGTH_MIN,
  readsBase64: true,
  scan(text, found) {
    for (const spelling of spellings) {
      for (let at = text.indexOf(spelling); at >= 0; at = text.indexOf(spelling, at + spelling.length)) {
        found(at, at + spelling.length);
      }
    }
  },
};
