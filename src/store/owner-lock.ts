// Who is alive on this machine. A process holds a file lock, which the system frees the instant it dies. Unlike a
// process id, a lock is never reused and means the same in every container that shares the folder.
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { randomHex } from "../ledger/hash.ts";

/** Node has no file locks of its own, so an empty SQLite database stands in as one. */
function lock(path: string, timeout: number): DatabaseSync {
  const database = new DatabaseSync(path, { timeout });
  try {
    database.exec("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE");
    return database;
  } catch (error) {
    database.close();
    throw error;
  }
}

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
      this.#held = lock(join(this.#folder, this.#name), 1000);
      if (held.size === 0) process.once("exit", releaseAll);
      held.add(this);
    }
    return this.#name;
  }

  isAlive(owner: string): boolean {
    if (owner === this.#name) return true;
    const path = join(this.#folder, owner);
    if (!existsSync(path)) return false;
    try {
      lock(path, 0).close();
    } catch {
      return true;
    }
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
