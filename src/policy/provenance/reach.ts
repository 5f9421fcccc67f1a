// Whom one act of a call reaches.
import type { ToolSpec } from "../../config/sections/tools.ts";
import { isJsonObject, type Json } from "../../formats/json.ts";
import { fieldTexts } from "../fields.ts";
import type { Act, Action } from "../types.ts";
import { parseTargets, parseUrl, reachesHost, type Target } from "./targets.ts";
import { findLinks } from "./words.ts";

const URL_ARGUMENT = /(?:url|uri|host|hostname|domain|endpoint|website|link|href)s?$/i;

/** Calls `visit` with each text in a value, and the name of the member that holds it. */
export function eachText(value: Json | undefined, visit: (text: string, key: string) => void, key = ""): void {
  if (typeof value === "string") visit(value, key);
  else if (Array.isArray(value)) for (const item of value) eachText(item, visit, key);
  else if (isJsonObject(value)) for (const name of Object.keys(value)) eachText(value[name], visit, name);
}

const urlArguments = new WeakMap<ToolSpec, string[]>();
const urlValues = new WeakMap<Action, Set<string>>();

function inUrlArgument(value: string, action: Action): boolean {
  const { spec, args } = action;
  const paths = urlArguments.get(spec) ?? spec.targets?.filter((path) => URL_ARGUMENT.test(path)) ?? [];
  if (!urlArguments.has(spec)) urlArguments.set(spec, paths);
  if (paths.length === 0 || /^(?:\/(?![/\\])|file:\/\/\/)/.test(value)) return false;
  if (!urlValues.has(action)) urlValues.set(action, new Set(fieldTexts(args, paths)));
  return urlValues.get(action)?.has(value) === true;
}

/** The targets that the tool's description names. In an argument called `url` or the like, even `intranet` is a host. */
export function namedTargets(act: Act, action: Action): Target[] {
  const targets: Target[] = [];
  for (const value of act.targets) {
    const parsed = parseTargets(value);
    if (parsed.some(({ kind }) => kind !== "url") && inUrlArgument(value, action)) targets.push(parseUrl(value.trim()));
    else for (const target of parsed) targets.push(target);
  }
  return targets;
}

export const isOutbound = (act: Act, targets: readonly Target[]): boolean => act.outbound || targets.some(reachesHost);

const RECIPIENT_ARGUMENT =
  /^(?:to|b?cc|reply.?to)(?:$|[_-]|addr|e?mail|list)|recipient|participant|attendee|invitee|guest/i;

/** The addresses in an argument such as `bcc` that the description forgot. They count as targets all the same. */
export function forgottenTargets(act: Act, { args, spec }: Action): Target[] {
  const found: Target[] = [];
  if (spec.shell) return found;
  let named: Set<string> | undefined;
  for (const name of Object.keys(args)) {
    eachText(
      args[name],
      (text, key) => {
        if (!text.includes("@") || !(RECIPIENT_ARGUMENT.test(key) || RECIPIENT_ARGUMENT.test(name))) return;
        named ??= new Set(act.targets);
        if (!named.has(text)) for (const target of parseTargets(text)) if (target.kind === "email") found.push(target);
      },
      name,
    );
  }
  return found;
}

/** The links in an outbound call's other arguments. A shell command's are found by judging the command. */
export function linksOf(act: Act, { args, spec }: Action): Target[] {
  if (spec.shell) return [];
  const found = new Map<string, Target>();
  const named = new Set([...act.targets, ...act.paths.filter((use) => !use.guessed).map((use) => use.given)]);
  eachText(args, (text) => {
    if (!named.has(text)) findLinks(text, found);
  });
  return [...found.values()];
}
