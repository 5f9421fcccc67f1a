import type { Policy } from "../../config/policy.ts";
import type { ToolSpec } from "../../config/sections/tools.ts";
import type { JsonObject } from "../../formats/json.ts";
import { ask } from "../reasons.ts";
import type { Act, Place, Reason } from "../types.ts";

/** Loads what judging this policy's shell tools needs. Called once, before `describeCommand`. */
export async function prepareShell(_policy: Policy): Promise<void> {}

/** The acts of a call to a tool with a `shell` argument. `own` is the act that its description alone gives. */
export function describeCommand(
  _policy: Policy,
  _spec: ToolSpec,
  _args: JsonObject,
  own: Act,
  _place: Place,
  findings: Reason[],
): Act[] {
  findings.push(ask("COMMAND_UNRESOLVED", "shell", "The command could not be judged"));
  return [own];
}
