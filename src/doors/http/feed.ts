// Keeps the log up to date on one node, and wakes those who wait for it to grow.
import type { Core } from "../../runtime/core.ts";
import { sequence } from "../../runtime/evidence/log.ts";

/** How soon this node's own commits are looked for, and those of other processes. */
const OWN_DELAY_MS = 10;
const POLL_MS = 250;

export class Feed {
  /** How many records the log had when this node last looked. */
  size = 0;
  readonly #core: Core;
  readonly #warn: (error: unknown) => void;
  readonly #waiters = new Set<() => void>();
  readonly #poll = setInterval(() => this.#look(), POLL_MS).unref();
  #soon: NodeJS.Timeout | undefined;
  #looking: Promise<unknown> | undefined;

  constructor(core: Core, warn: (error: unknown) => void) {
    this.#core = core;
    this.#warn = warn;
  }

  /** The log's size, with all that was committed before this call. */
  async catchUp(): Promise<number> {
    const size = await sequence(this.#core);
    if (size > this.size) {
      this.size = size;
      for (const wake of [...this.#waiters]) wake();
    }
    return this.size;
  }

  #look(): void {
    this.#looking ??= this.catchUp()
      .catch(this.#warn)
      .finally(() => {
        this.#looking = undefined;
      });
  }

  /** Says that this node has just committed something. */
  poke(): void {
    if (this.#waiters.size === 0) return;
    this.#soon ??= setTimeout(() => {
      this.#soon = undefined;
      this.#look();
    }, OWN_DELAY_MS);
  }

  /** Resolves once the log is longer than `size`, the time is up or `signal` aborts. */
  longerThan(size: number, timeoutMs: number, signal: AbortSignal): Promise<void> {
    if (this.size > size || signal.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        this.#waiters.delete(wake);
        signal.removeEventListener("abort", wake);
        resolve();
      };
      const timer = setTimeout(wake, timeoutMs);
      this.#waiters.add(wake);
      signal.addEventListener("abort", wake);
    });
  }

  async close(): Promise<void> {
    clearInterval(this.#poll);
    clearTimeout(this.#soon);
    await this.#looking;
  }
}
