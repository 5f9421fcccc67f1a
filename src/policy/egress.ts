import { globMatches } from "../config/glob.ts";
import { quote } from "../formats/text.ts";
import { deny } from "./reasons.ts";
import type { Act, Reason } from "./types.ts";

function hostsOf(target: string): string[] {
  if (target.includes("://")) return [URL.parse(target)?.hostname ?? target];
  return [...target.matchAll(/@([^\s,;<>]+)/g)].map((match) => match[1]?.toLowerCase() ?? "");
}

/** URL and e-mail targets may reach only the hosts in `allowedEgress`. */
export function checkEgress(allowed: readonly string[], act: Act, reasons: Reason[]): void {
  for (const value of act.targets) {
    for (const host of hostsOf(value)) {
      if (allowed.some((pattern) => globMatches(pattern.toLowerCase(), host))) continue;
      const hint = allowed.length > 0 ? `The contract allows ${allowed.join(", ")}` : "The contract allows no host";
      const message = `${quote(value)} reaches the host ${quote(host)}, which is not allowed`;
      reasons.push(deny("EGRESS_NOT_ALLOWED", "authority.allowedEgress", message, { value, hint }));
    }
  }
}
