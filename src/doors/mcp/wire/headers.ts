// The HTTP headers that mirror a modern request's body, so that a proxy can route it without reading that.
import { isJsonObject, type Json, type JsonObject, textOf } from "../../../formats/json.ts";
import { type Message, objectOf } from "./protocol.ts";

const WRAPPED = /^=\?base64\?(.*)\?=$/;
const PLAIN = /^(?:[!-~](?:[ -~\t]*[!-~])?)?$/;
const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;

const NAMED_BY = new Map([
  ["tools/call", "name"],
  ["prompts/get", "name"],
  ["resources/read", "uri"],
  ["tasks/get", "taskId"],
  ["tasks/update", "taskId"],
  ["tasks/cancel", "taskId"],
]);

function addParams(schema: Json | undefined, value: Json | undefined, headers: Map<string, string | undefined>): void {
  for (const [key, property] of Object.entries(objectOf(objectOf(schema).properties))) {
    const name = objectOf(property)["x-mcp-header"];
    const member = objectOf(value)[key] ?? undefined;
    if (typeof name === "string" && TOKEN.test(name)) {
      headers.set(`mcp-param-${name.toLowerCase()}`, member === undefined ? undefined : textOf(member));
    } else if (isJsonObject(property)) addParams(property, member, headers);
  }
}

/** What each header must hold for this message; undefined for one that must be absent. */
export function mirrored({ method = "", params }: Message, inputSchema?: JsonObject): Map<string, string | undefined> {
  const headers = new Map<string, string | undefined>([["mcp-method", method]]);
  const name = params?.[NAMED_BY.get(method) ?? ""];
  if (NAMED_BY.has(method) && typeof name === "string") headers.set("mcp-name", name);
  addParams(inputSchema, params?.arguments, headers);
  return headers;
}

export function encodeHeader(value: string): string {
  return PLAIN.test(value) && !WRAPPED.test(value) ? value : `=?base64?${Buffer.from(value).toString("base64")}?=`;
}

function decodeHeader(value: string): string | null {
  const wrapped = WRAPPED.exec(value)?.[1];
  if (wrapped === undefined) return value;
  const bytes = Buffer.from(wrapped, "base64");
  return bytes.toString("base64") === wrapped ? bytes.toString() : null;
}

export type Headers = Readonly<Record<string, string | string[] | undefined>>;

/** The name of the first header that does not say what the body says. */
export function mismatchedHeader(headers: Headers, message: Message, inputSchema?: JsonObject): string | undefined {
  for (const [name, expected] of mirrored(message, inputSchema)) {
    const given = headers[name];
    if ((given === undefined ? undefined : decodeHeader(String(given))) !== expected) return name;
  }
  return undefined;
}
