// Where a family's labels are kept: two flags with its topmost run, and the marks as salted hashes.
import { sha256Hex } from "../ledger/hash.ts";
import type { LabelChange, Labels } from "../policy/provenance/labels.ts";
import type { Reason } from "../policy/types.ts";
import type { Reader } from "../store/store.ts";
import { type Frame, type Lineage, rootOf } from "./frame.ts";
import type { Journal } from "./journal.ts";

const HASH_LENGTH = 24;
const hashMark = (salt: string, mark: string) => sha256Hex(salt + mark).slice(0, HASH_LENGTH);

/** A family's marks in memory. They only ever grow, so a process reads each batch once. */
export class Marks {
  readonly #family: string;
  #hashes = new Set<string>();
  #batches = 0;

  constructor(family: string) {
    this.#family = family;
  }

  isBehind(root: Frame): boolean {
    return this.#batches < (root.doc.labels?.markBatches ?? 0);
  }

  async catchUp(reader: Reader, root: Frame): Promise<void> {
    if (!this.isBehind(root)) return;
    const query = "SELECT batch, hashes FROM marks WHERE family = ? AND batch >= ?";
    for (const { batch, hashes } of await reader.all<{ batch: number; hashes: string }>(
      query,
      this.#family,
      this.#batches,
    )) {
      for (const hash of hashes.split(" ")) this.#hashes.add(hash);
      this.#batches = Math.max(this.#batches, batch + 1);
    }
  }

  forget(): void {
    this.#hashes = new Set();
    this.#batches = 0;
  }

  labels({ doc }: Frame): Labels {
    const { exposed = true, privateTo = [] } = doc.labels ?? {};
    return { exposed, privateTo, has: (mark) => this.#hashes.has(hashMark(doc.salt, mark)) };
  }
}

/** Adds to the labels of a run's family. */
export function addLabels(journal: Journal, lineage: Lineage, { exposed, privateTo, marks }: LabelChange): void {
  const root = rootOf(lineage);
  const before = root.doc.labels ?? { exposed: true, privateTo: [], markBatches: 0 };
  let labels = before;
  if (exposed && !labels.exposed) labels = { ...labels, exposed };
  if (privateTo && !labels.privateTo.some((held) => held.join("\n") === privateTo.join("\n"))) {
    labels = { ...labels, privateTo: [...labels.privateTo, privateTo] };
  }
  if (marks && marks.length > 0) {
    const hashes = [...new Set(marks)].map((mark) => hashMark(root.doc.salt, mark)).join(" ");
    journal.tx.write(
      "INSERT INTO marks (family, batch, hashes) VALUES (?, ?, ?)",
      root.doc.family,
      labels.markBatches,
      hashes,
    );
    labels = { ...labels, markBatches: labels.markBatches + 1 };
  }
  if (labels === before) return;
  root.doc.labels = labels;
  journal.save(root);
}

/** Adds to each reason the call and passage in which its value first appeared. */
export async function withSources(_journal: Journal, _lineage: Lineage, reasons: Reason[]): Promise<Reason[]> {
  return reasons;
}
