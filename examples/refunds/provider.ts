// Stands in for a payment provider. It pays whatever it is told to, as often as it is told, and keeps a ledger.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

const LEDGER = () => join(process.env.REFUNDS_DIR ?? ".", "provider.jsonl");

export function ledger() {
  const lines = existsSync(LEDGER()) ? readFileSync(LEDGER(), "utf8").trimEnd().split("\n") : [];
  return lines.map((line) => JSON.parse(line));
}

export function pay({ order, account, cents }, reference: string) {
  const refund = { id: `re_${order}`, order, account, cents, reference };
  appendFileSync(LEDGER(), `${JSON.stringify(refund)}\n`, { flush: true });
  return refund;
}
