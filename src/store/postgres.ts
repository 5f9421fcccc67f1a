import pg from "pg";
import { randomHex, sha256Hex } from "../ledger/hash.ts";
import { GroupCommit, type Session, storeUnavailable } from "./group-commit.ts";
import type { SqlValue, Store, Transaction } from "./store.ts";
import { Watchers } from "./watchers.ts";

const HINT = "check that the PostgreSQL server in REMIT_DATABASE_URL is running and has room";

/** An advisory lock's 63-bit number. */
const lockNumber = (name: string) => String(BigInt(`0x${sha256Hex(name).slice(0, 16)}`) >> 1n);

function numbered(query: string): string {
  let count = 0;
  return query.replace(/\?/g, () => `$${++count}`);
}

export class PostgresStore implements Store {
  readonly kind = "postgres";
  readonly #config: pg.PoolConfig;
  readonly #pool: pg.Pool;
  readonly #name = randomHex(12);
  readonly #commits = new GroupCommit((locks) => this.#begin(locks), HINT);
  readonly #watchers = new Watchers(() => {
    this.owner().catch(() => {});
    const timer = setInterval(() => this.#watchers.notify(), 1000);
    return () => clearInterval(timer);
  });
  #presence: Promise<pg.Client> | undefined;

  constructor(url: string) {
    const types = new pg.TypeOverrides();
    for (const type of [pg.types.builtins.INT8, pg.types.builtins.NUMERIC]) types.setTypeParser(type, Number);
    this.#config = { connectionString: url, types, connectionTimeoutMillis: 5000, allowExitOnIdle: true };
    this.#pool = new pg.Pool(this.#config);
    this.#pool.on("error", () => {});
    this.#pool.on("connect", (client) => client.on("error", () => {}));
  }

  async #begin(locks: string[]): Promise<Session> {
    const client = await this.#pool.connect();
    const session: Session = {
      all: async (query, values) => (await client.query(numbered(query), values)).rows,
      write: async (statements) => {
        for (const [query, ...values] of statements) await client.query(numbered(query), values);
      },
      commit: async ({ sync, wake }) => {
        await client.query(
          `${wake ? "NOTIFY remit; " : ""}SET LOCAL synchronous_commit = ${sync ? "on" : "off"}; COMMIT`,
        );
        client.release();
      },
      rollback: () => client.release(true),
    };
    try {
      const locking = locks.map((name) => `SELECT pg_advisory_xact_lock(${lockNumber(name)})`);
      await client.query(["BEGIN ISOLATION LEVEL READ COMMITTED", ...locking].join("; "));
    } catch (error) {
      client.release(true);
      throw error;
    }
    return session;
  }

  async all<Row>(query: string, ...values: SqlValue[]): Promise<Row[]> {
    try {
      return (await this.#pool.query(numbered(query), values)).rows;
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

  async #connect(): Promise<pg.Client> {
    const client = new pg.Client(this.#config);
    client.on("error", () => {
      this.#presence = undefined;
    });
    client.on("notification", () => this.#watchers.notify());
    await client.connect();
    await client.query(`SELECT pg_advisory_lock(${lockNumber(`owner:${this.#name}`)}); LISTEN remit`);
    return client;
  }

  async owner(): Promise<string> {
    try {
      this.#presence ??= this.#connect();
      await this.#presence;
      return this.#name;
    } catch (error) {
      this.#presence = undefined;
      throw storeUnavailable(error, HINT);
    }
  }

  async isAlive(owner: string): Promise<boolean> {
    const query = "SELECT pg_try_advisory_xact_lock_shared(?) AS free";
    return owner === this.#name || !(await this.get<{ free: boolean }>(query, lockNumber(`owner:${owner}`)))?.free;
  }

  async scrub(): Promise<void> {
    await this.all("VACUUM records");
  }

  async close(): Promise<void> {
    await this.#commits.idle();
    this.#watchers.close();
    await (await this.#presence?.catch(() => undefined))?.end();
    if (!this.#pool.ending) await this.#pool.end();
  }
}
