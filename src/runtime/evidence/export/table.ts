// receipts.csv: one row a receipt, and one column for each `audit` field.
import type { Claims } from "../../../formats/claims.ts";
import { isJsonObject, type Json, type JsonObject, parseJson, textOf } from "../../../formats/json.ts";
import { visible } from "../../../formats/text.ts";
import type { LoggedRecord } from "../log.ts";

const COLUMNS = [
  "time",
  "run",
  "event",
  "decision",
  "codes",
  "tool",
  "call",
  "actor",
  "actor_type",
  "authenticated_by",
];
const LAST_COLUMNS = ["receipt", "jti", "log_position", "policy"];

/** With the digits of a long number kept. */
export const claimsOf = (receipt: string): Claims =>
  parseJson(Buffer.from(receipt.split(".")[1] ?? "", "base64url").toString()) as unknown as Claims;

export function auditOf({ protocol_refs }: Claims): JsonObject {
  const audit = protocol_refs?.remit_audit;
  return isJsonObject(audit) ? audit : {};
}

/**
 * An apostrophe keeps a spreadsheet from running text as a formula, also where it splits rows at semicolons, and from
 * dropping the leading zeros or the last digits of an id.
 */
function cell(value: Json | undefined): string {
  if (value === undefined || value === null) return "";
  if (typeof value === "number" && Math.abs(value) < 1e15) return String(value);
  const text = visible(textOf(value))
    .replace(/[\n\t]/g, " ")
    .replace(/^(?=\s*[=+\-@＝＋－＠]|0\d+$|\d{16,}$)|(?<=;)(?=[\s"]*[=+\-@])/g, "'");
  return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function headerRow(fields: readonly string[]): string {
  return [...COLUMNS, ...fields.map((field) => `audit.${field}`), ...LAST_COLUMNS].map(cell).join(",");
}

/** `number` is the receipt's line in receipts.jwt. */
export function tableRow(record: LoggedRecord, claims: Claims, fields: readonly string[], number: number): string {
  const { runId, type, decision, tool, callId, data, position } = record;
  const { timestamp, subject, protocol_refs } = claims;
  const audit = auditOf(claims);
  return [
    ...[timestamp, runId, type, decision, data.codes.join(" "), tool, callId, subject.id, subject.type, data.via],
    ...fields.map((field) => (Object.hasOwn(audit, field) ? audit[field] : undefined)),
    ...[number, data.jti, position, protocol_refs?.remit_policy as string],
  ]
    .map(cell)
    .join(",");
}
