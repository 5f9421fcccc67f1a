import { closeSync, fdatasync, fdatasyncSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync, type StatementSync } from "node:sqlite";
import { codeOf } from "../formats/errors.ts";
import { isBusy } from "./file-lock.ts";
import { GroupCommit, type Session, storeUnavailable } from "./group-commit.ts";
import { OwnerLock } from "./owner-lock.ts";
import type { SqlValue, Store, Transaction } from "./store.ts";
import { Watchers } from "./watchers.ts";

const BUSY_TIMEOUT_MS = 10_000;
const WATCH_INTERVAL_MS = 25;
const STATEMENTS_CACHED_MAX = 500;
const WRITES_OF_ONE_CALL_MAX = 16;
const SLOW_SYNC_MS = 3;
/** Only a busy process takes a larger cache and log: the next process to open the store may have to read that log. */
const ROOM = "PRAGMA cache_size = -32768; PRAGMA wal_autocheckpoint = 10000";
const BUSY_COMMITS_BEFORE_ROOM = 20;

class Connection {
  readonly database: DatabaseSync;
  readonly #statements = new Map<string, StatementSync>();

  constructor(path: string) {
    this.database = new DatabaseSync(path, { timeout: BUSY_TIMEOUT_MS });
  }

  prepared(query: string): StatementSync {
    let statement = this.#statements.get(query);
    if (!statement) {
      statement = this.database.prepare(query);
      if (this.#statements.size < STATEMENTS_CACHED_MAX) this.#statements.set(query, statement);
    }
    return statement;
  }
}

/** Switching to WAL does not wait for a lock as other statements do, so processes that start together take turns. */
function enterWal(database: DatabaseSync): void {
  for (const giveUpMs = Date.now() + BUSY_TIMEOUT_MS; ; ) {
    try {
      database.exec("PRAGMA journal_mode = WAL");
      return;
    } catch (error) {
      if (!isBusy(error) || Date.now() > giveUpMs) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1 + Math.random() * 5);
    }
  }
}

export class SqliteStore implements Store {
  readonly kind = "sqlite";
  readonly #path: string;
  readonly #hint: string;
  readonly #writer: Connection;
  readonly #owners: OwnerLock;
  readonly #commits: GroupCommit;
  readonly #watchers = new Watchers(() => this.#poll());
  #reader: Connection | undefined;
  #walDescriptor: number | undefined;
  #syncMs = 0;
  #busyCommits = 0;

  constructor(home: string) {
    this.#path = join(home, "remit.db");
    this.#hint = `check that ${home} is writable and that its disk has room`;
    this.#owners = new OwnerLock(home);
    this.#commits = new GroupCommit(() => this.#begin(), this.#hint);
    try {
      // Only a file that is new may be opened and closed here: closing one drops this process's locks on it.
      writeFileSync(this.#path, "", { flag: "wx", mode: 0o600 });
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw storeUnavailable(error, this.#hint);
    }
    try {
      this.#writer = new Connection(this.#path);
      enterWal(this.#writer.database);
      this.#writer.database.exec(
        "PRAGMA synchronous = NORMAL; PRAGMA checkpoint_fullfsync = ON; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 67108864",
      );
    } catch (error) {
      throw storeUnavailable(error, this.#hint);
    }
  }

  #begin(): Session {
    const writer = this.#writer;
    writer.prepared("BEGIN IMMEDIATE").run();
    let writes = 0;
    return {
      all: (query, values) => writer.prepared(query).all(...values),
      write: (statements) => {
        writes += statements.length;
        for (const [query, ...values] of statements) writer.prepared(query).run(...values);
      },
      commit: async ({ sync, wake }) => {
        writer.prepared("COMMIT").run();
        const busy = writes > WRITES_OF_ONE_CALL_MAX;
        if (busy && ++this.#busyCommits === BUSY_COMMITS_BEFORE_ROOM) writer.database.exec(ROOM);
        if (sync) await this.#syncWal(busy);
        if (wake) this.#watchers.notify();
      },
      rollback: () => {
        if (writer.database.isOpen && writer.database.isTransaction) writer.database.exec("ROLLBACK");
      },
    };
  }

  /**
   * `synchronous = FULL` adds one thing to NORMAL: a sync of the write-ahead log after each commit. Doing that here
   * lets a commit decide for itself, and frees the write lock before the wait. SQLite takes no lock on this file, and
   * keeps it in place while a connection is open.
   */
  async #syncWal(busy: boolean): Promise<void> {
    this.#walDescriptor ??= openSync(`${this.#path}-wal`, "r+");
    const startMs = Date.now();
    // Handing the sync to a thread costs a lone call on a fast disk more than it waits, and frees a busy process.
    const descriptor = this.#walDescriptor;
    if (!busy && this.#syncMs < SLOW_SYNC_MS) fdatasyncSync(descriptor);
    else await new Promise<void>((done, fail) => fdatasync(descriptor, (error) => (error ? fail(error) : done())));
    if (!busy) this.#syncMs = Date.now() - startMs;
  }

  async all<Row>(query: string, ...values: SqlValue[]): Promise<Row[]> {
    try {
      // The writer's connection would show the rows of a commit that is still open.
      if (!this.#writer.database.isTransaction) return this.#writer.prepared(query).all(...values) as Row[];
      this.#reader ??= new Connection(this.#path);
      return this.#reader.prepared(query).all(...values) as Row[];
    } catch (error) {
      throw storeUnavailable(error, this.#hint);
    }
  }

  async get<Row>(query: string, ...values: SqlValue[]): Promise<Row | undefined> {
    return (await this.all<Row>(query, ...values))[0];
  }

  /** SQLite has one writer at a time, which covers every lock. */
  transact<Result>(_locks: readonly string[], job: (tx: Transaction) => Promise<Result>): Promise<Result> {
    return this.#commits.add("", [], job);
  }

  #poll(): () => void {
    const version = () => {
      try {
        return this.#writer.prepared("PRAGMA data_version").get()?.data_version;
      } catch {
        return Number.NaN;
      }
    };
    let seen = version();
    const timer = setInterval(() => {
      const now = version();
      if (now !== seen) this.#watchers.notify();
      seen = now;
    }, WATCH_INTERVAL_MS);
    return () => clearInterval(timer);
  }

  watch(listener: () => void): () => void {
    return this.#watchers.add(listener);
  }

  async owner(): Promise<string> {
    try {
      return this.#owners.claim();
    } catch (error) {
      throw storeUnavailable(error, this.#hint);
    }
  }

  async isAlive(owner: string): Promise<boolean> {
    return this.#owners.isAlive(owner);
  }

  /** `secure_delete` has zeroed the pages; their old copies are still in the write-ahead log. */
  async scrub(): Promise<void> {
    await this.#commits.idle();
    if (this.#writer.prepared("PRAGMA wal_checkpoint(TRUNCATE)").get()?.busy) {
      throw storeUnavailable("another process is still reading old data", "try again");
    }
  }

  async close(): Promise<void> {
    await this.#commits.idle();
    if (!this.#writer.database.isOpen) return;
    this.#watchers.close();
    this.#owners.release();
    this.#reader?.database.close();
    this.#writer.database.close();
    if (this.#walDescriptor !== undefined) closeSync(this.#walDescriptor);
  }
}
