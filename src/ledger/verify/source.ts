// Reading a file of any size as lines, wherever it comes from.
import type * as z from "zod";
import { parseJson } from "../../formats/json.ts";
import { concatBytes, Digest, hasByte, sameBytes, utf8 } from "../bytes.ts";
import { refuteFile } from "./problem.ts";

/** Text, bytes, or something that can be streamed more than once, such as a `File` or a `Blob`. */
export type Source = string | Uint8Array | { readonly size: number; stream(): AsyncIterable<Uint8Array> };

/** A payload holds at most 64 Mi characters, of up to three bytes each. */
const LINE_BYTES_MAX = 193 * 1024 * 1024;
const LINE_FEED = 10;
const CARRIAGE_RETURN = 13;
const MARK = utf8("\ufeff");
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
const PIECE_BYTES = 128 * 1024;

function linesOf(block: Uint8Array): string[] {
  const text = decoder.decode(block);
  return text.includes("\r") ? text.replace(/\r$/, "").split(/\r\n?|\n/) : text.split("\n");
}

export const sizeOf = (source: Source): number =>
  typeof source === "string" || source instanceof Uint8Array ? source.length : source.size;

/** The files of one verification. It counts what has been read of them. */
export class Files {
  bytesRead = 0;
  readonly #sources: ReadonlyMap<string, Source>;
  readonly #onRead: (() => void) | undefined;

  constructor(sources: Record<string, Source>, onRead?: () => void) {
    this.#sources = new Map(Object.entries(sources));
    this.#onRead = onRead;
  }

  get names(): string[] {
    return [...this.#sources.keys()];
  }

  has(name: string): boolean {
    return this.#sources.has(name);
  }

  /** Whole lines, some at a time, without the last line feed or a byte order mark. A file that is absent has none. */
  async *#blocks(name: string): AsyncGenerator<Uint8Array> {
    const source = this.#sources.get(name) ?? "";
    const whole = typeof source === "string" ? utf8(source) : source;
    let isFirst = true;
    const joined = (pieces: Uint8Array[]) => {
      const block = concatBytes(...pieces);
      const hasMark = isFirst && sameBytes(block.subarray(0, MARK.length), MARK);
      isFirst = false;
      return hasMark ? block.subarray(MARK.length) : block;
    };
    let rest: Uint8Array[] = [];
    let restBytes = 0;
    for await (const chunk of whole instanceof Uint8Array ? [whole] : whole.stream()) {
      for (let at = 0; at < chunk.length; at += PIECE_BYTES) {
        const piece = chunk.subarray(at, at + PIECE_BYTES);
        const end = piece.lastIndexOf(LINE_FEED);
        this.bytesRead += piece.length;
        this.#onRead?.();
        if (end >= 0) {
          yield joined([...rest, piece.subarray(0, end)]);
          rest = [];
          restBytes = 0;
        }
        rest.push(piece.subarray(end + 1));
        restBytes += piece.length - end - 1;
        if (restBytes > LINE_BYTES_MAX) refuteFile(name, "has a line longer than any that Remit writes");
      }
    }
    const last = joined(rest);
    if (last.length > 0) yield last;
  }

  /** The lines, some at a time, without their ends. */
  async *batches(name: string): AsyncGenerator<string[]> {
    for await (const block of this.#blocks(name)) yield linesOf(block);
  }

  /** The SHA-256 of the lines, with a line feed after each. */
  async digest(name: string): Promise<string> {
    const digest = new Digest();
    for await (const block of this.#blocks(name)) {
      digest.add(hasByte(block, CARRIAGE_RETURN) ? linesOf(block).join("\n") : block);
      digest.add("\n");
    }
    return digest.hex();
  }

  /** The lines that are not blank, without the white space around them. */
  async *tokens(name: string): AsyncGenerator<string[]> {
    for await (const lines of this.batches(name)) yield lines.map((line) => line.trim()).filter(Boolean);
  }

  async text(name: string): Promise<string> {
    let text = "";
    for await (const lines of this.batches(name)) {
      text += `${lines.join("\n")}\n`;
      if (text.length > LINE_BYTES_MAX) refuteFile(name, "is larger than any that Remit writes");
    }
    return text;
  }

  /** For reading one file in step with another. */
  async cursor(name: string): Promise<Cursor> {
    const cursor = new Cursor(this.tokens(name));
    await cursor.advance();
    return cursor;
  }
}

export class Cursor {
  /** Undefined at the end. */
  line: string | undefined;
  readonly #batches: AsyncGenerator<string[]>;
  #waiting: string[] = [];

  constructor(batches: AsyncGenerator<string[]>) {
    this.#batches = batches;
  }

  async advance(): Promise<void> {
    while (this.#waiting.length === 0) {
      const { done, value } = await this.#batches.next();
      if (done) break;
      this.#waiting = value.reverse();
    }
    this.line = this.#waiting.pop();
  }

  async close(): Promise<void> {
    await this.#batches.return(undefined);
  }
}

export function readJson<Value = unknown>(file: string, text: string, schema?: z.ZodType<Value>): Value {
  try {
    return schema ? schema.parse(JSON.parse(text)) : (parseJson(text) as Value);
  } catch {
    return refuteFile(file, "is not as Remit writes it");
  }
}
