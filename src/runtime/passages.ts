// Finds where a value came from, in the outputs that a family of runs has stored. It explains a decision, and has no
// part in making one.
import { isJsonObject, type Json, parseJson, textOf } from "../formats/json.ts";
import { quote } from "../formats/text.ts";
import { parseTargets } from "../policy/provenance/targets.ts";
import { UNSPACED } from "../policy/provenance/words.ts";
import type { Reason } from "../policy/types.ts";
import type { Reader } from "../store/store.ts";
import type { Frame } from "./frame.ts";

/** More than a model keeps in view. This much of the newest output is always searched for the first appearance. */
const RECENT_BYTES = 4 * 1024 * 1024;
/** A question goes further back only for a value that was not found there. A denial, which costs an agent nothing, does not. */
const SEARCHED_BYTES_MAX = 256 * 1024 * 1024;
const PAGE_BYTES = 1024 * 1024;
const PAGE_ROWS = 500;
const AROUND = 240;

interface Output {
  atMs: number;
  tool: string;
  callId: string;
  output: string;
}

const FAMILY = `WITH RECURSIVE family(id, started_ms) AS (
    SELECT id, started_ms FROM runs WHERE line = ?
    UNION SELECT runs.id, runs.started_ms FROM runs JOIN family ON runs.parent_id = family.id)
  SELECT id FROM family ORDER BY started_ms DESC`;
const OUTPUTS = "FROM records WHERE run_id = ? AND type = 'ActionSettled' AND output IS NOT NULL";
const SIZES = `SELECT seq, octet_length(output) AS bytes ${OUTPUTS} AND seq < ? ORDER BY seq DESC LIMIT ${PAGE_ROWS}`;
const PAGE = `SELECT at_ms AS "atMs", tool, call_id AS "callId", output ${OUTPUTS} AND seq >= ? AND seq < ? ORDER BY seq DESC`;

/** A run's outputs, newest first, with no more than about a page of them in memory. */
async function* outputsOf(reader: Reader, runId: string): AsyncGenerator<Output> {
  for (let end = Number.MAX_SAFE_INTEGER; ; ) {
    const sizes = await reader.all<{ seq: number; bytes: number }>(SIZES, runId, end);
    let held = 0;
    for (const [index, { seq, bytes }] of sizes.entries()) {
      held += bytes;
      if (held < PAGE_BYTES && index < sizes.length - 1) continue;
      yield* await reader.all<Output>(PAGE, runId, seq, end);
      [end, held] = [seq, 0];
    }
    if (sizes.length < PAGE_ROWS) return;
  }
}

interface Needle {
  /** Tested on the stored JSON, to pass over most outputs without parsing them. */
  rough: RegExp;
  exact: RegExp;
  /** What a find shows, in the words that go before its place. */
  claim: string;
  found?: Output & { passage: string; sourceId?: Json | undefined };
}

const LETTER = String.raw`[\p{L}\p{M}\p{N}_]`;
/** In a script without blanks, an address has no gap around it. */
const ADDRESS_LETTER = `(?:(?!${UNSPACED.source.slice(0, -1)})${LETTER})`;
/** What may not stand before and after a value, as it would make it part of a longer token. */
const EDGES = {
  name: [
    String.raw`${LETTER}[.@/+-]?|\d[:,](?=\d)|(?::\/\/|www\.)[^\s"<>)\],]{0,300}`,
    String.raw`[.@/+-]?${LETTER}|(?<=\d)[:,]\d|:\/\/`,
  ],
  email: [`${ADDRESS_LETTER}[.+'-]?`, `[.@-]?${ADDRESS_LETTER}`],
  url: [`${ADDRESS_LETTER}[.@/+-]?`, `[.@/+%-]?${ADDRESS_LETTER}`],
  host: [`${ADDRESS_LETTER}[.@/+-]?`, `[.@-]?${ADDRESS_LETTER}`],
  number: [ADDRESS_LETTER, ADDRESS_LETTER],
};

function needleOf(text: string, kind: keyof typeof EDGES, claim = "it came from"): Needle {
  const spaced = kind === "number";
  const body = spaced ? [...text].map(RegExp.escape).join("[ \u00a0().-]{0,2}") : RegExp.escape(text);
  const longestPlain = text.split(/[^\w.@-]+/).sort((a, b) => b.length - a.length)[0] ?? "";
  const [before, after] = EDGES[kind];
  // As when targets are compared, a name of one word heeds letter case: "Mark" did not come from "mark it".
  const flags = kind === "name" && !text.includes(" ") ? "u" : "iu";
  return {
    rough: new RegExp(spaced ? body : RegExp.escape(longestPlain), "i"),
    exact: new RegExp(`(?=${body})(?<!${before})${body}(?!${after})`, flags),
    claim,
  };
}

/** The value itself, then less and less of a URL: an agent that leaks data adds it to the URL that it was given. */
function needlesOf(value: string): Needle[] {
  const text = value.slice(0, 500);
  const [target] = parseTargets(text);
  if (target?.kind === "iban" || target?.kind === "phone") return [needleOf(target.key.replace(/^\w+:/, ""), "number")];
  if (target?.kind === "email") return [needleOf(text, "email")];
  if (target?.kind !== "url") return [needleOf(text, "name")];
  if (!target.host) return [needleOf(text, "url")];
  const whole = text.replace(/^\w+:\/\/|\/$/g, "");
  const page = whole.replace(/\/?[?#].*/, "");
  return [
    needleOf(whole, "url"),
    ...(page === whole ? [] : [needleOf(page, "url", "the part before its query came from")]),
    needleOf(target.host, "host", "its host appears in"),
  ];
}

function passageIn(value: Json | undefined, pattern: RegExp, key = ""): string | undefined {
  if (value === undefined || value === null) return undefined;
  if (Array.isArray(value) || isJsonObject(value)) {
    let best: string | undefined;
    for (const [name, member] of Object.entries(value)) {
      const passage = passageIn(member, pattern, Array.isArray(value) ? key : name);
      // A sentence tells a person more than a field that holds only the value.
      if (passage !== undefined && passage.length > (best?.length ?? 0)) best = passage;
      if (best !== undefined && best.length > AROUND / 2) break;
    }
    return best ?? Object.keys(Array.isArray(value) ? {} : value).find((name) => pattern.test(name));
  }
  const text = textOf(value);
  if (/^\s*[[{]/.test(text)) {
    try {
      return passageIn(parseJson(text), pattern, key);
    } catch {
      // It only looked like JSON.
    }
  }
  const match = pattern.exec(text);
  if (!match) return undefined;
  if (match[0] === text && key !== "") return `${key.slice(0, 80)}: ${text}`;
  const [start, end] = [Math.max(0, match.index - AROUND), match.index + match[0].length + AROUND];
  const passage = text.slice(start, end).toWellFormed().replace(/\s+/g, " ").trim();
  return `${start > 0 ? "…" : ""}${passage}${end < text.length ? "…" : ""}`;
}

function look(output: Output, needles: readonly Needle[]): void {
  let stored: { value?: Json; error?: string } | undefined;
  for (const needle of needles) {
    if ((needle.found && needle.found.atMs < output.atMs) || !needle.rough.test(output.output)) continue;
    stored ??= (parseJson(output.output) as { value: object }).value;
    const passage = passageIn([stored.value ?? null, stored.error ?? null], needle.exact);
    const sourceId =
      output.tool.startsWith("context.") && isJsonObject(stored.value) ? stored.value.sourceId : undefined;
    if (passage !== undefined) needle.found = { ...output, output: "", passage, sourceId };
  }
}

/** The reasons whose value was found, each with its source added. */
export async function traceReasons(reader: Reader, root: Frame, reasons: Reason[]): Promise<Map<Reason, Reason>> {
  const byValue = new Map(reasons.slice(0, 40).map(({ value = "" }) => [value, needlesOf(value)]));
  const needles = [...byValue.values()];
  const bytesMax = reasons.some(({ decision }) => decision === "deny") ? RECENT_BYTES : SEARCHED_BYTES_MAX;
  let bytes = 0;
  search: for (const { id } of await reader.all<{ id: string }>(FAMILY, root.doc.line)) {
    for await (const output of outputsOf(reader, id)) {
      const open = bytes < RECENT_BYTES ? needles : needles.filter((ways) => !ways.some(({ found }) => found));
      if (open.length === 0 || bytes >= bytesMax) break search;
      look(output, open.flat());
      bytes += output.output.length;
    }
  }
  const traced = new Map<Reason, Reason>();
  for (const reason of reasons) {
    const { found, claim } = byValue.get(reason.value ?? "")?.find((needle) => needle.found) ?? {};
    if (!found) continue;
    const { callId, tool, passage } = found;
    const source = root.policy.contract.context.sources.find(({ sourceId }) => sourceId === found.sourceId);
    const where = source ? `the source ${quote(source.sourceId)} (${source.provenance})` : `the output of ${tool}`;
    traced.set(reason, {
      ...reason,
      message: `${reason.message}; ${claim} ${where}`,
      source: { callId, tool, passage },
    });
  }
  return traced;
}
