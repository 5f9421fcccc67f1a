// What the hosts have in common: the events that Remit acts on, and the answers that it can give.
import { resolve } from "node:path";
import { RemitError } from "../../formats/errors.ts";
import { isJsonObject, type Json, type JsonObject } from "../../formats/json.ts";
import type { Outcome } from "../../runtime/types.ts";

export const HOST_NAMES = ["claude-code", "codex", "gemini", "cursor", "openclaw"] as const;
export type HostName = (typeof HOST_NAMES)[number];

export interface HostCall {
  tool: string;
  args: JsonObject;
  cwd: string | undefined;
  /** The host's name for this attempt. */
  id: string | undefined;
  /** The MCP server that serves the tool. */
  server: string | undefined;
}

export type HostEvent =
  | { kind: "ignored" }
  | { kind: "prompt"; session: string; text: string }
  | { kind: "before"; session: string; call: HostCall; canAsk: boolean }
  | { kind: "after"; session: string; call: HostCall; outcome: Outcome };

export type Answer =
  | { kind: "silent" }
  /** `message` is for the model or, with `ask`, for the person. */
  | { kind: "deny" | "ask"; message: string }
  /** The call may run, with the arguments that a person put in place of the agent's. */
  | { kind: "edit"; args: JsonObject; message: string }
  /** The model may see only this of the tool's output. */
  | { kind: "mask"; output: Json };

export interface Host {
  /** Throws on a payload that is not one of the host's events. */
  read(payload: JsonObject, env: NodeJS.ProcessEnv): HostEvent;
  /** The JSON that tells the host this answer. Undefined is silence. */
  write(answer: Answer, payload: JsonObject): object | undefined;
}

export function badEvent(what: string): RemitError {
  return new RemitError("INVALID_INPUT", `the host's event ${what}`, {
    hint: "run `remit doctor` to check the installed hook",
  });
}

export const optionalText = (value: Json | undefined): string | undefined =>
  typeof value === "string" && value !== "" ? value : undefined;

export function textAt(payload: JsonObject, key: string): string {
  const text = optionalText(payload[key]);
  if (text === undefined) throw badEvent(`has no ${key}`);
  return text;
}

export const objectOf = (value: Json | undefined): JsonObject => (isJsonObject(value) ? value : {});

export const asText = (output: Json): string => (typeof output === "string" ? output : JSON.stringify(output));

/** A model words these anew at each attempt, and a retry after `remit approve` must be the same call. */
const REWORDED = ["description", "justification", "explanation", "timeout", "timeout_ms"];
const FOLDER_KEYS = ["dir_path", "workdir", "working_directory", "cwd"];
const PATCHED_FILE = /^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)$/gm;

/** A host's tool call as Remit judges it. Files and URLs that only its free text names become arguments. */
export function callOf(tool: string, input: Json | undefined, where: Omit<HostCall, "tool" | "args">): HostCall {
  if (!isJsonObject(input)) throw badEvent("has no arguments for the tool");
  const args = { ...input };
  let { cwd } = where;
  if (where.server !== undefined) return { ...where, tool, args };
  if (tool === "apply_patch") {
    const patch = [args.command, args.input, args.patch].flat().join("\n");
    args.path = [...patch.matchAll(PATCHED_FILE)].map(([, path = ""]) => path.trim());
  } else if (tool === "web_fetch" || tool === "WebFetch") {
    const urls = String(args.prompt ?? "").match(/[a-z][a-z\d+.-]{0,20}:\/\/\S+/gi) ?? [];
    if (tool === "web_fetch" && urls.length > 0) args.url = args.url === undefined ? urls : [args.url, ...urls];
    delete args.prompt;
  } else if (tool === "replace") delete args.instruction;
  else if (args.command !== undefined) {
    for (const key of REWORDED) delete args[key];
    const folder = FOLDER_KEYS.map((key) => optionalText(args[key])).find(Boolean);
    if (folder) cwd = cwd === undefined ? folder : resolve(cwd, folder);
  }
  return { ...where, tool, args, cwd };
}
