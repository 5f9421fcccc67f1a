import { globMatches } from "../../../config/glob.ts";
import type { Call } from "../call.ts";
import { couldBeAnything, wordsOf } from "../values.ts";
import type { Kind } from "./catalogue.ts";

const fits = (choices: string, word: string) => choices.split("|").some((choice) => globMatches(choice, word));

/**
 * A word after an option may be that option's value or the subcommand. `strict` takes it for the value, so that
 * `kubectl -n get delete` is no read; otherwise it may be either.
 */
function startsWith(pattern: string[], args: readonly string[], strict: boolean, from = 0): boolean {
  const [wanted, ...rest] = pattern;
  if (wanted === undefined) return true;
  if (wanted === "..") return args.some((arg, at) => at >= from && arg[0] !== "-" && fits(rest[0] ?? "", arg));
  for (let at = from; at < args.length; at++) {
    const arg = args[at] as string;
    if (arg[0] === "-" || arg[0] === "+") continue;
    const mayBeValue = /^-[^=]*$/.test(args[at - 1] ?? "");
    if (!(strict && mayBeValue) && fits(wanted, arg) && startsWith(rest, args, strict, at + 1)) return true;
    if (!mayBeValue) return false;
  }
  return false;
}

/** The kind of the first rule that fits, in the notation of `SUBCOMMANDS`. */
export function kindOf(rules: readonly [Kind, string][], args: readonly string[]): Kind | undefined {
  const fitsArgs = (kind: Kind) => (text: string) => {
    const pattern = wordsOf(text);
    const options = pattern.filter((word) => word[0] === "-");
    const words = pattern.filter((word) => word[0] !== "-");
    const strict = kind === "read" || kind === "change";
    return (
      options.every((option) => args.some((arg) => fits(option, arg))) && startsWith(words, args.slice(0, 40), strict)
    );
  };
  return rules.find(([kind, patterns]) => patterns.split(",").some(fitsArgs(kind)))?.[0];
}

/** Notes what the rules say of a call. Returns false if they say no more than that it may change files. */
export function judgeSubcommand(call: Call, rules: readonly [Kind, string][]): boolean {
  const [first = ""] = call.options().operands;
  const kind = kindOf(rules, call.args);
  if (couldBeAnything(first) && kind !== "read") call.unresolved(`it cannot be told what ${call.name} is asked to do`);
  if (kind === undefined || kind === "change") return false;
  if (kind !== "read") call.tag(kind);
  for (const arg of call.args) call.mention(arg);
  return true;
}
