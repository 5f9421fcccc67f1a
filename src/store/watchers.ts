/** Those who wait for the store to change. `start` runs with the first of them, and what it returns with the last. */
export class Watchers {
  readonly #listeners = new Set<() => void>();
  readonly #start: () => () => void;
  #stop: (() => void) | undefined;

  constructor(start: () => () => void) {
    this.#start = start;
  }

  add(listener: () => void): () => void {
    this.#listeners.add(listener);
    this.#stop ??= this.#start();
    return () => {
      this.#listeners.delete(listener);
      if (this.#listeners.size === 0) this.close();
    };
  }

  notify(): void {
    for (const listener of [...this.#listeners]) listener();
  }

  close(): void {
    this.#stop?.();
    this.#stop = undefined;
  }
}
