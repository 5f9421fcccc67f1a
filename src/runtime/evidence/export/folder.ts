// The folder of an export. Its files appear only once all of them are whole.
import {
  closeSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readdirSync,
  renameSync,
  rmdirSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join, resolve } from "node:path";
import { codeOf, RemitError } from "../../../formats/errors.ts";
import { Digest } from "../../../ledger/bytes.ts";

const BUFFERED_LENGTH_MAX = 256 * 1024;

/** A file of lines. Its hash is that of the lines with `\n` after each, whatever is on disk. */
export class LineFile {
  readonly #descriptor: number;
  readonly #digest = new Digest();
  readonly #forSpreadsheet: boolean;
  #buffered = "";

  constructor(path: string) {
    this.#descriptor = openSync(path, "wx");
    this.#forSpreadsheet = path.endsWith(".csv");
    // Without the mark, Excel reads UTF-8 as the system's code page.
    if (this.#forSpreadsheet) writeFileSync(this.#descriptor, "\ufeff");
  }

  add(line: string): void {
    this.#buffered += `${line}\n`;
    if (this.#buffered.length > BUFFERED_LENGTH_MAX) this.#flush();
  }

  #flush(): void {
    this.#digest.add(this.#buffered);
    writeFileSync(this.#descriptor, this.#forSpreadsheet ? this.#buffered.replaceAll("\n", "\r\n") : this.#buffered);
    this.#buffered = "";
  }

  hash(): string {
    this.#flush();
    return this.#digest.hex();
  }

  close(): void {
    closeSync(this.#descriptor);
  }
}

function isEmpty(path: string): boolean {
  try {
    return readdirSync(path).length === 0;
  } catch (error) {
    return codeOf(error) === "ENOENT";
  }
}

export class Folder {
  readonly path: string;
  readonly #draft: string;
  readonly #files = new Map<string, LineFile>();

  constructor(path: string) {
    this.path = resolve(path);
    if (!isEmpty(this.path)) {
      throw new RemitError("INVALID_INPUT", `${path} is there already, and is not an empty folder`, {
        hint: "name a new folder",
      });
    }
    mkdirSync(this.path, { recursive: true, mode: 0o700 });
    this.#draft = mkdtempSync(join(this.path, ".unfinished-"));
  }

  file(name: string): LineFile {
    const file = this.#files.get(name) ?? new LineFile(join(this.#draft, name));
    this.#files.set(name, file);
    return file;
  }

  write(name: string, text: string): void {
    this.file(name).add(text.trimEnd());
  }

  /** Closes the files that are open, and returns their hashes. */
  close(): Record<string, string> {
    const hashes = Object.fromEntries([...this.#files].map(([name, file]) => [name, file.hash()]));
    this.#closeAll();
    return hashes;
  }

  #closeAll(): void {
    for (const file of this.#files.values()) file.close();
    this.#files.clear();
  }

  publish(): void {
    this.close();
    for (const name of readdirSync(this.#draft)) renameSync(join(this.#draft, name), join(this.path, name));
    rmdirSync(this.#draft);
  }

  discard(): void {
    this.#closeAll();
    rmSync(this.#draft, { recursive: true, force: true });
  }
}
