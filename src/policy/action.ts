// Works out what a call would do. This is the one step before the decision that looks at the file system.
import { higherEffect } from "../config/effects.ts";
import type { InputCheck } from "../config/input-schema.ts";
import type { Policy } from "../config/policy.ts";
import type { ToolSpec } from "../config/sections/tools.ts";
import { messageOf } from "../formats/errors.ts";
import { isJsonObject, type Json, type JsonObject } from "../formats/json.ts";
import { quote } from "../formats/text.ts";
import { fieldTexts } from "./fields.ts";
import { checkOwnFiles } from "./paths.ts";
import { readPayment } from "./payments.ts";
import { deny } from "./reasons.ts";
import { resolvePath } from "./resolve-path.ts";
import { describeCommand } from "./shell/index.ts";
import type { Act, Action, PathUse, Payment, Place, Reason } from "./types.ts";

export const UNDESCRIBED: ToolSpec = { effect: "irreversible" };
const NONE: readonly never[] = [];

/** What a door or the runtime knows of a tool beyond the config. */
export interface ToolKnowledge {
  /** Stands in place of the config's description, for a tool that Remit provides. */
  spec?: ToolSpec | undefined;
  checkInput?: InputCheck | undefined;
}

const PATH_KEY = /path|file|dir|folder|dest|source|^(?:src|dst|cwd|uri)$/i;
const PATH_START = /^(?:[/~]|\.\.?\/|file:)/;

/** Short texts that look like paths, so that a tool described without `paths` still cannot reach Remit's own files. */
function guessPaths(value: Json | undefined, key: string, found: string[]): string[] {
  if (typeof value === "string") {
    const likely = value.length > 0 && value.length < 1024 && (PATH_START.test(value) || PATH_KEY.test(key));
    if (likely && !value.includes("\n")) found.push(value);
  } else if (Array.isArray(value)) for (const item of value) guessPaths(item, key, found);
  else if (isJsonObject(value)) for (const name in value) guessPaths(value[name], name, found);
  return found;
}

function pathsOf(spec: ToolSpec, args: JsonObject, place: Place, findings: Reason[]): PathUse[] {
  const uses: PathUse[] = [];
  const access = spec.effect === "read" ? "read" : spec.destructive ? "delete" : "write";
  const declared = fieldTexts(args, spec.paths);
  const guessed = spec.shell ? NONE : guessPaths(args, "", []);
  if (declared.length + guessed.length === 0) return uses;
  const isDeclared = new Set(declared);
  for (const given of new Set([...declared, ...guessed])) {
    const kind = isDeclared.has(given)
      ? access === "write" || spec.recursive
        ? { recursive: true }
        : {}
      : { guessed: true };
    try {
      for (const path of resolvePath(given, place.cwd)) uses.push({ given, path, access, ...kind });
    } catch (error) {
      const message = `${quote(given)} is not a usable path: ${messageOf(error)}`;
      if (isDeclared.has(given)) findings.push(deny("INVALID_PATH", "paths", message, { value: given }));
    }
  }
  return uses;
}

export function describe(policy: Policy, tool: string, args: JsonObject, place: Place, known?: ToolKnowledge): Action {
  const described = policy.tool(tool);
  const spec = known?.spec ?? described.spec ?? UNDESCRIBED;
  const findings: Reason[] = [];
  const misfit = described.checkInput?.(args) ?? known?.checkInput?.(args);
  if (misfit) {
    const message = `The arguments do not fit the input schema of ${tool}: ${misfit.replace(/\.$/, "")}`;
    findings.push(deny("INVALID_ARGUMENTS", "input", message, { hint: "Correct the arguments and call again" }));
  }
  const own: Act = {
    effect: spec.effect,
    paths: pathsOf(spec, args, place, findings),
    targets: spec.targets ? fieldTexts(args, spec.targets) : NONE,
    tags: spec.tags ?? NONE,
    standing: spec.approval === "standing",
    destructive: spec.destructive === true,
    outbound: spec.outbound === true,
  };
  const acts = spec.shell ? describeCommand(policy, spec, args, own, place, findings) : [own];
  let effect = acts[0]?.effect ?? "read";
  for (const act of acts) {
    effect = higherEffect(effect, act.effect);
    for (const use of act.paths) {
      const reason = checkOwnFiles(use, place);
      if (reason) findings.push(reason);
    }
  }
  let payment: Payment | undefined;
  if (spec.payment) {
    const read = readPayment(spec.payment, args);
    if ("code" in read) findings.push(read);
    else payment = spec.payment.merchant ? read : { ...read, merchants: [...own.targets] };
  }
  return { tool, args, spec, effect, acts, payment, findings };
}
