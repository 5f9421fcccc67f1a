// Bounds on a request's size, depth and rate.
import type { IncomingMessage } from "node:http";
import { codeOf, messageOf } from "../../formats/errors.ts";
import { type Json, parseJson } from "../../formats/json.ts";
import { Recent } from "../../runtime/recent.ts";
import { HttpError } from "./errors.ts";

const DEPTH_MAX = 100;
const utf8 = new TextDecoder("utf-8", { fatal: true });

function readBody(request: IncomingMessage, bytesMax: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const refuse = () => {
      const hint = "send less, or raise service.maxBodyBytes";
      reject(new HttpError(413, "LIMIT_EXCEEDED", `a request holds at most ${bytesMax} bytes`, { hint }));
    };
    if (Number(request.headers["content-length"]) > bytesMax) return refuse();
    const cutOff = () => reject(new HttpError(400, "INVALID_INPUT", "the request was cut off"));
    if (request.destroyed) return cutOff();
    const chunks: Buffer[] = [];
    let bytes = 0;
    request.on("data", (chunk: Buffer) => {
      const before = bytes;
      bytes += chunk.length;
      if (bytes <= bytesMax) chunks.push(chunk);
      else if (before <= bytesMax) refuse();
    });
    request.on("end", () => resolve(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks)));
    request.on("error", cutOff);
  });
}

function nestsDeeper(value: Json, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((member) => nestsDeeper(member, levels - 1));
}

/** A request's body. Numbers too long for a double keep their digits. */
export async function readJson(request: IncomingMessage, bytesMax: number): Promise<Json> {
  const body = await readBody(request, bytesMax);
  try {
    const value = parseJson(utf8.decode(body));
    if (!nestsDeeper(value, DEPTH_MAX)) return value;
  } catch (error) {
    const cause = codeOf(error) === "ERR_ENCODING_INVALID_ENCODED_DATA" ? "UTF-8 text" : `JSON: ${messageOf(error)}`;
    if (!(error instanceof RangeError)) throw new HttpError(400, "INVALID_INPUT", `the body is not ${cause}`);
  }
  throw new HttpError(400, "LIMIT_EXCEEDED", `the body nests deeper than ${DEPTH_MAX} levels`);
}

/** A token bucket for each key. A bucket holds one second's requests. */
export class RateLimit {
  readonly #perSecond: number;
  readonly #buckets = new Recent<{ left: number; atMs: number }>(10_000);

  constructor(perSecond: number) {
    this.#perSecond = perSecond;
  }

  take(key: string): void {
    const size = this.#perSecond;
    const nowMs = performance.now();
    const bucket = this.#buckets.get(key) ?? this.#buckets.set(key, { left: size, atMs: nowMs });
    bucket.left = Math.min(size, bucket.left + ((nowMs - bucket.atMs) * size) / 1000);
    bucket.atMs = nowMs;
    if (bucket.left < 1) throw new HttpError(429, "RATE_LIMITED", `the limit is ${size} requests a second`);
    bucket.left--;
  }
}
