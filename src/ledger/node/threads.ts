// Checking signatures with libsodium on every core.
import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import { type Check, type Engine, webCrypto } from "../verify/signatures.ts";
import { pack } from "./packed.ts";

/** The thread that reads and hashes keeps about this many busy. */
const THREADS_MAX = 4;

class Thread {
  readonly waiting: { checks: Check[]; resolve(answers: boolean[] | Promise<boolean[]>): void }[] = [];
  // The build puts this file's chunk beside the worker's, at the top of dist/.
  readonly #worker = new Worker(new URL("verify-worker.js", import.meta.url), {
    execArgv: [],
    resourceLimits: { maxYoungGenerationSizeMb: 3 },
  });
  #failed = false;

  constructor() {
    this.#worker.on("message", ({ answers }) => this.waiting.shift()?.resolve(answers));
    // Where libsodium has no build, the platform's slower library gives the same answers.
    this.#worker.on("error", () => {
      this.#failed = true;
      for (const { checks, resolve } of this.waiting.splice(0)) resolve(webCrypto(checks));
    });
  }

  check(checks: Check[]): Promise<boolean[]> {
    if (this.#failed) return webCrypto(checks);
    const packed = pack(checks);
    this.#worker.postMessage(packed, [packed]);
    return new Promise((resolve) => this.waiting.push({ checks, resolve }));
  }

  stop(): Promise<number> {
    return this.#worker.terminate();
  }
}

export function startThreads(): { engine: Engine; stop(): Promise<unknown> } {
  const threads = Array.from({ length: Math.min(availableParallelism(), THREADS_MAX) }, () => new Thread());
  return {
    engine: (checks) =>
      threads
        .reduce((idlest, thread) => (thread.waiting.length < idlest.waiting.length ? thread : idlest))
        .check(checks),
    stop: () => Promise.all(threads.map((thread) => thread.stop())),
  };
}
