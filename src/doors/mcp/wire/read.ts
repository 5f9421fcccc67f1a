// From bytes to messages. What is forwarded is always written afresh from what was parsed, and so from what was decided.
import { isUtf8 } from "node:buffer";
import type { Readable } from "node:stream";
import { isExactNumber, isJsonObject, JSON_DEPTH_MAX, type Json, parseJson } from "../../../formats/json.ts";
import { quote } from "../../../formats/text.ts";
import { CODE, type Id, type Message, objectOf, RpcError } from "./protocol.ts";

export const MESSAGE_BYTES_MAX = 128 * 1024 * 1024;
export const TOO_LARGE = "a message is larger than the limit of 128 MiB";

/** Calls `onLine` with the bytes of each line, so that no character is split. An overlong line is skipped, and reported. */
export function readLines(stream: Readable, onLine: (line: Buffer) => void, onOverlong: () => void): void {
  let parts: Buffer[] = [];
  let size = 0;
  const take = (part: Buffer, last: boolean) => {
    const fitted = size <= MESSAGE_BYTES_MAX;
    size += part.length;
    if (size <= MESSAGE_BYTES_MAX) parts.push(part);
    else if (fitted) {
      parts = [];
      onOverlong();
    }
    if (!last) return;
    const line = parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts);
    parts = [];
    size = 0;
    if (line.length > 1) onLine(line);
  };
  stream.on("data", (chunk: Buffer) => {
    let start = 0;
    for (let end = chunk.indexOf(10); end >= 0; end = chunk.indexOf(10, start)) {
      take(chunk.subarray(start, end), true);
      start = end + 1;
    }
    if (start < chunk.length) take(chunk.subarray(start), false);
  });
  stream.on("end", () => take(Buffer.alloc(0), true));
}

/** The whole body of an HTTP request or response. */
export async function readBody(stream: Readable): Promise<Buffer> {
  const parts: Buffer[] = [];
  let size = 0;
  for await (const part of stream) {
    size += part.length;
    if (size > MESSAGE_BYTES_MAX) throw new RpcError(CODE.invalidRequest, TOO_LARGE);
    parts.push(part);
  }
  return Buffer.concat(parts);
}

const withoutBom = (text: string) => (text.charCodeAt(0) === 0xfeff ? text.slice(1) : text);

/** The messages in a server's text. Anything else, such as a banner on its standard output, gives none. */
export function parseFromServer(text: string): Message[] {
  try {
    const value = parseJson(withoutBom(text));
    return (Array.isArray(value) ? value : [value]).filter((one) => isJsonObject(one) && "jsonrpc" in one) as Message[];
  } catch {
    return [];
  }
}

/** How many members valid JSON text has: one for each colon outside a string. */
function membersWritten(text: string): number {
  let count = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === 0x3a) count++;
    if (code !== 0x22) continue;
    for (let escaped = true; escaped; ) {
      at = text.indexOf('"', at + 1);
      escaped = false;
      for (let before = at - 1; text.charCodeAt(before) === 0x5c; before--) escaped = !escaped;
    }
  }
  return count;
}

function membersKept(value: Json | undefined, depth: number): number {
  if (typeof value !== "object" || value === null || isExactNumber(value)) return 0;
  if (depth > JSON_DEPTH_MAX) return Number.NaN;
  let count = 0;
  if (Array.isArray(value)) for (const item of value) count += membersKept(item, depth + 1);
  else for (const key in value) count += 1 + membersKept(value[key], depth + 1);
  return count;
}

const isId = (id: Json | undefined) => typeof id === "string" || typeof id === "number" || isExactNumber(id);

/** A client's message, or the error to answer it with. */
export type Incoming = { message: Message; fault?: undefined } | { message?: undefined; fault: Message };

function faultOf(id: Id | undefined, code: number, message: string): Incoming {
  return { fault: { id: isId(id) ? id : null, error: { code, message } } };
}

function checkShape(value: Json): Incoming {
  const { jsonrpc, id, method, params, result, error } = objectOf(value);
  const fits =
    method === undefined
      ? isJsonObject(result) !== isJsonObject(error)
      : typeof method === "string" && (id === undefined || isId(id)) && isJsonObject(params ?? {});
  if (jsonrpc === "2.0" && fits) return { message: value as Message };
  return faultOf(id, CODE.invalidRequest, "This is not a JSON-RPC 2.0 message");
}

/** A client's message, or its batch of them. JSON that two readers could take differently is refused. */
export function parseFromClient(bytes: Buffer): Incoming | Incoming[] {
  const text = withoutBom(bytes.toString());
  let value: Json;
  try {
    value = parseJson(text);
  } catch {
    return faultOf(null, CODE.parse, "The message is not valid JSON");
  }
  const kept = membersKept(value, 0);
  const fault =
    (!isUtf8(bytes) && "The message is not valid UTF-8") ||
    (Number.isNaN(kept) && `The message is nested deeper than ${JSON_DEPTH_MAX} levels`) ||
    (kept !== membersWritten(text) && "The message is ambiguous: an object has a duplicate key");
  const check = (one: Json) => (fault ? faultOf(objectOf(one).id, CODE.invalidRequest, fault) : checkShape(one));
  return Array.isArray(value) && value.length > 0 ? value.map(check) : check(value);
}

/** As a decoder that ignores letter case compares keys. Going through upper case also folds `ſ` and the Kelvin sign. */
const folded = (key: string) => key.toUpperCase().toLowerCase();

/**
 * Says which key of `value` differs only by letter case from one that its schema names. Some servers, as those in Go,
 * would read it as that key, while the contract would never have seen it.
 */
export function lookalikeKey(value: Json | undefined, schema: Json | undefined): string | undefined {
  const { properties, items } = objectOf(schema);
  if (Array.isArray(value) && items) {
    for (const item of value) {
      const found = lookalikeKey(item, items);
      if (found) return found;
    }
  }
  if (!isJsonObject(value) || !isJsonObject(properties)) return undefined;
  for (const key in value) {
    const named = Object.hasOwn(properties, key);
    const meant = named ? undefined : Object.keys(properties).find((name) => folded(name) === folded(key));
    if (meant) return `${quote(key)} is ambiguous: a server may read it as ${quote(meant)}`;
    const found = named && lookalikeKey(value[key], properties[key]);
    if (found) return found;
  }
  return undefined;
}
