// Who is alive on this machine. A process holds a file lock, which the system frees the instant it dies. Unlike a
// process id, a lock is never reused and means the same in every container that shares the folder.
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { DatabaseSync } from "node:sqlite";
import { randomHex } from "../ledger/hash.ts";
import { tryLock } from "./file-lock.ts";

const held = new Set<OwnerLock>();

/** So that a process that ends without closing its store leaves no file behind. */
function releaseAll(): void {
  for (const owner of held) owner.release();
}

export class OwnerLock {
  readonly #folder: string;
  readonly #name = randomHex(12);
  #held: DatabaseSync | undefined;

  constructor(home: string) {
    this.#folder = join(home, "owners");
  }

  claim(): string {
    if (!this.#held) {
      mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
      this.#held = tryLock(join(this.#folder, this.#name), 1000);
      if (!this.#held) throw new Error("this process could not lock its own file");
      if (held.size === 0) process.once("exit", releaseAll);
      held.add(this);
    }
    return this.#name;
  }

  isAlive(owner: string): boolean {
    if (owner === this.#name) return true;
    const path = join(this.#folder, owner);
    if (!existsSync(path)) return false;
    const lock = tryLock(path);
    if (!lock) return true;
    lock.close();
    rmSync(path, { force: true });
    return false;
  }

  release(): void {
    if (!this.#held) return;
    held.delete(this);
    if (held.size === 0) process.off("exit", releaseAll);
    this.#held.close();
    this.#held = undefined;
    rmSync(join(this.#folder, this.#name), { force: true });
  }
}
