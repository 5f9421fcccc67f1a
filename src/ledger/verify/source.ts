// Reading a file of any size as lines, wherever it comes from.
import type * as z from "zod";
import { parseJson } from "../../formats/json.ts";
import { concatBytes, utf8 } from "../bytes.ts";
import { refuteFile } from "./problem.ts";

/** Text, bytes, or something that can be streamed more than once, such as a `File` or a `Blob`. */
export type Source = string | Uint8Array | { readonly size: number; stream(): AsyncIterable<Uint8Array> };

/** A payload holds at most 64 Mi characters, of up to three bytes each. */
const LINE_BYTES_MAX = 193 * 1024 * 1024;
const LINE_FEED = 10;
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
const PIECE_BYTES = 128 * 1024;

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

  /** The lines, some at a time, without a byte order mark or their line ends. A file that is absent has none. */
  async *batches(name: string): AsyncGenerator<string[]> {
    const source = this.#sources.get(name) ?? "";
    const whole = typeof source === "string" ? utf8(source) : source;
    let isFirst = true;
    const linesOf = (pieces: Uint8Array[]) => {
      const text = decoder.decode(pieces.length === 1 ? pieces[0] : concatBytes(...pieces));
      const lines = (isFirst ? text.replace(/^\ufeff/, "") : text).split("\n");
      isFirst = false;
      return lines.map((line) => (line.endsWith("\r") ? line.slice(0, -1) : line));
    };
    // Only whole lines are decoded, since a streaming decoder is several times slower.
    let rest: Uint8Array[] = [];
    let restBytes = 0;
    for await (const chunk of whole instanceof Uint8Array ? [whole] : whole.stream()) {
      for (let at = 0; at < chunk.length; at += PIECE_BYTES) {
        const piece = chunk.subarray(at, at + PIECE_BYTES);
        const end = piece.lastIndexOf(LINE_FEED);
        this.bytesRead += piece.length;
        this.#onRead?.();
        if (end >= 0) yield linesOf([...rest, piece.subarray(0, end)]);
        if (end >= 0) rest = [];
        rest.push(piece.subarray(end + 1));
        restBytes = (end >= 0 ? -end - 1 : restBytes) + piece.length;
        if (restBytes > LINE_BYTES_MAX) refuteFile(name, "has a line longer than any that Remit writes");
      }
    }
    const last = linesOf(rest);
    if (last[0] !== "") yield last;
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
