import { digestOf } from "../bytes.ts";

/**
 * Texts that have been seen, in eight bytes each, so that a million take 16 MB. No repeat is missed; among a million
 * different texts a false one has a chance below one in ten million.
 */
export class Seen {
  #slots = new Uint32Array(2048);
  #count = 0;

  /** False if the text was there already. */
  add(text: string): boolean {
    if (this.#count * 4 >= this.#slots.length) {
      const old = this.#slots;
      this.#slots = new Uint32Array(old.length * 2);
      for (let at = 0; at < old.length; at += 2) if (old[at + 1]) this.#put(old[at] as number, old[at + 1] as number);
    }
    const digest = digestOf(text);
    this.#count++;
    return this.#put(Number.parseInt(digest.slice(0, 8), 16), Number.parseInt(digest.slice(8, 16), 16) || 1);
  }

  /** A `low` of 0 marks a free slot. */
  #put(high: number, low: number): boolean {
    const slots = this.#slots;
    const mask = slots.length - 2;
    let at = high & mask;
    for (; slots[at + 1] !== 0; at = (at + 2) & mask) if (slots[at] === high && slots[at + 1] === low) return false;
    slots[at] = high;
    slots[at + 1] = low;
    return true;
  }
}
