import type pg from "pg";
import { sha256Hex } from "../ledger/hash.ts";
import { GroupCommit, type Session, storeUnavailable } from "./group-commit.ts";
import { HINT, lockNumber, poolOf, statementOf } from "./postgres-connection.ts";
import { Presence } from "./postgres-presence.ts";
import type { SqlValue, Statement, Store, Transaction } from "./store.ts";
import { Watchers } from "./watchers.ts";

const COMMITS_AT_ONCE_MAX = 8;
const READS_AT_ONCE_MAX = 4;
/** Watchers also look this often, for changes that come with no wake. */
const WATCH_INTERVAL_MS = 500;
/** The server's lock table is small, and one call may name thousands of `once` values, so further locks share slots. */
const LOCK_SLOTS = 2048;

const slotOf = (name: string) => Number.parseInt(sha256Hex(name).slice(0, 8), 16) % LOCK_SLOTS;

/** A transaction that holds its writes back until an answer is needed, and then sends all in one round trip. */
class PipelinedSession implements Session {
  readonly #client: pg.PoolClient;
  #unsent: Statement[] = [];
  #released = false;

  constructor(client: pg.PoolClient) {
    this.#client = client;
  }

  /** After a statement fails, the server refuses the rest, and turns a COMMIT into a rollback. */
  async #send(last: pg.QueryConfig): Promise<pg.QueryResult> {
    const { stream } = this.#client.connection;
    stream.cork();
    const answers = this.#unsent.map(([query, ...values]) => this.#client.query(statementOf(query, values)));
    answers.push(this.#client.query(last));
    stream.uncork();
    this.#unsent = [];
    return (await Promise.all(answers)).at(-1) as pg.QueryResult;
  }

  async begin([lane = "", ...further]: string[]): Promise<void> {
    // Each statement then sees all that was committed before the locks were won, whatever the server's default.
    this.#unsent.push(["BEGIN ISOLATION LEVEL READ COMMITTED"]);
    const lockLane = ["SELECT pg_advisory_xact_lock(?)", lockNumber(lane)] as const;
    if (further.length === 0) return void (await this.all(lockLane[0], [lockLane[1]]));
    this.#unsent.push(lockLane);
    const slots = [...new Set(further.map(slotOf))].sort((a, b) => a - b);
    await this.all("SELECT pg_advisory_xact_lock(1, slot) FROM unnest(?::int[]) AS slot", [`{${slots}}`]);
  }

  async all(query: string, values: SqlValue[]): Promise<unknown[]> {
    return (await this.#send(statementOf(query, values))).rows;
  }

  write(statements: Statement[]): void {
    for (const statement of statements) this.#unsent.push(statement);
  }

  /** Every commit is synced: see `setUp`. */
  async commit({ wake }: { wake: boolean }): Promise<void> {
    if (wake) this.#unsent.push(["NOTIFY remit"]);
    const { command } = await this.#send({ text: "COMMIT" });
    if (command !== "COMMIT") throw new Error("the server rolled the transaction back");
    this.#release(false);
  }

  /** Closing the connection ends the transaction, in whatever state it is. */
  rollback(): void {
    this.#release(true);
  }

  #release(broken: boolean): void {
    if (!this.#released) this.#client.release(broken);
    this.#released = true;
  }
}

export class PostgresStore implements Store {
  readonly kind = "postgres";
  /** Apart, so that commits which wait for a lock can never leave a read without a connection. */
  readonly #writers: pg.Pool;
  readonly #readers: pg.Pool;
  readonly #presence: Presence;
  readonly #commits = new GroupCommit((locks) => this.#begin(locks), HINT);
  readonly #watchers = new Watchers(() => {
    this.owner().catch(() => {});
    const timer = setInterval(() => this.#watchers.notify(), WATCH_INTERVAL_MS);
    return () => clearInterval(timer);
  });
  #closing: Promise<void> | undefined;

  constructor(url: string, home: string) {
    this.#writers = poolOf(url, COMMITS_AT_ONCE_MAX);
    this.#readers = poolOf(url, READS_AT_ONCE_MAX);
    this.#presence = new Presence(url, home, this, () => this.#watchers.notify());
  }

  async #begin(locks: string[]): Promise<Session> {
    const session = new PipelinedSession(await this.#writers.connect());
    try {
      await session.begin(locks);
    } catch (error) {
      session.rollback();
      throw error;
    }
    return session;
  }

  async all<Row>(query: string, ...values: SqlValue[]): Promise<Row[]> {
    try {
      return (await this.#readers.query(statementOf(query, values))).rows;
    } catch (error) {
      throw storeUnavailable(error, HINT);
    }
  }

  async get<Row>(query: string, ...values: SqlValue[]): Promise<Row | undefined> {
    return (await this.all<Row>(query, ...values))[0];
  }

  transact<Result>(
    [lane, ...locks]: readonly [string, ...string[]],
    job: (tx: Transaction) => Promise<Result>,
  ): Promise<Result> {
    return this.#commits.add(lane, locks, job);
  }

  watch(listener: () => void): () => void {
    return this.#watchers.add(listener);
  }

  async owner(): Promise<string> {
    try {
      return await this.#presence.claim();
    } catch (error) {
      throw storeUnavailable(error, HINT);
    }
  }

  isAlive(owner: string): Promise<boolean> {
    return this.#presence.isAlive(owner);
  }

  /** Frees the old versions of rows for reuse. The server's write-ahead log and its backups keep their copies. */
  async scrub(): Promise<void> {
    await this.all("VACUUM records, runs, calls, approvals, marks, memories, policies");
  }

  close(): Promise<void> {
    this.#closing ??= this.#commits.idle().then(async () => {
      this.#watchers.close();
      await Promise.all([this.#presence.close(), this.#writers.end(), this.#readers.end()]);
    });
    return this.#closing;
  }
}
