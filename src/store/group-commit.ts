import { messageOf, RemitError } from "../formats/errors.ts";
import type { SqlValue, Statement, Transaction } from "./store.ts";

/** An open database transaction, as a driver offers it. */
export interface Session {
  all(query: string, values: SqlValue[]): unknown[] | Promise<unknown[]>;
  write(statements: Statement[]): void | Promise<void>;
  commit(options: { sync: boolean; wake: boolean }): void | Promise<void>;
  rollback(): void | Promise<void>;
}

interface Job {
  locks: readonly string[];
  run(tx: Transaction): Promise<unknown>;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** Bounds how long a commit holds its locks, and so how long the first of its jobs waits. */
const JOBS_PER_COMMIT_MAX = 256;

export function storeUnavailable(cause: unknown, hint: string): RemitError {
  if (cause instanceof RemitError) return cause;
  const detail = messageOf(cause instanceof AggregateError ? cause.errors[0] : cause);
  return new RemitError("STORE_UNAVAILABLE", `the store failed: ${detail}`, { hint, cause });
}

/** The jobs of one commit. */
class Batch implements Transaction {
  readonly memo = new Map<string, unknown>();
  readonly #session: Session;
  readonly #last = new Map<string, () => Statement>();
  readonly #options = { sync: false, wake: false };
  #kept: Statement[] = [];
  #held: Statement[] = [];
  #heldLast: [string, () => Statement][] = [];
  #failure: { error: unknown } | undefined;

  constructor(session: Session) {
    this.#session = session;
  }

  async all<Row>(query: string, ...values: SqlValue[]): Promise<Row[]> {
    try {
      if (this.#kept.length > 0) await this.#session.write(this.#kept.splice(0));
      return (await this.#session.all(query, values)) as Row[];
    } catch (error) {
      // The database may have ended the transaction, so no later job may go on as if it had not.
      this.#failure ??= { error };
      throw error;
    }
  }

  async get<Row>(query: string, ...values: SqlValue[]): Promise<Row | undefined> {
    return (await this.all<Row>(query, ...values))[0];
  }

  write(...statement: Statement): void {
    this.#held.push(statement);
  }

  writeLast(key: string, statement: () => Statement): void {
    this.#heldLast.push([key, statement]);
  }

  sync(): void {
    this.#options.sync = true;
  }

  wake(): void {
    this.#options.wake = true;
  }

  /** Returns what answers each job, to be called once the commit stands. */
  async run(jobs: Job[]): Promise<(() => void)[]> {
    const answers: (() => void)[] = [];
    for (const job of jobs) {
      try {
        const result = await job.run(this);
        for (const statement of this.#held) this.#kept.push(statement);
        for (const [key, statement] of this.#heldLast) this.#last.set(key, statement);
        answers.push(() => job.resolve(result));
      } catch (error) {
        answers.push(() => job.reject(error));
      }
      if (this.#failure) throw this.#failure.error;
      this.#held = [];
      this.#heldLast = [];
    }
    for (const statement of this.#last.values()) this.#kept.push(statement());
    await this.#session.write(this.#kept);
    await this.#session.commit(this.#options);
    return answers;
  }
}

/** Gathers the jobs that arrive in one turn of the event loop, or during one commit, into the next commit. */
export class GroupCommit {
  readonly #begin: (locks: string[]) => Session | Promise<Session>;
  readonly #hint: string;
  readonly #lanes = new Map<string, Job[]>();
  readonly #draining = new Set<Promise<void>>();
  #alone = false;

  /** `hint` says how to repair this kind of store. */
  constructor(begin: (locks: string[]) => Session | Promise<Session>, hint: string) {
    this.#begin = begin;
    this.#hint = hint;
  }

  /** Jobs of one lane commit in order; lanes commit side by side. */
  add<Result>(lane: string, locks: readonly string[], run: (tx: Transaction) => Promise<Result>): Promise<Result> {
    return new Promise<Result>((resolve, reject) => {
      const job = { locks, run, resolve, reject } as Job;
      const waiting = this.#lanes.get(lane);
      if (waiting) return void waiting.push(job);
      const jobs = [job];
      this.#lanes.set(lane, jobs);
      const draining = this.#drain(lane, jobs).then(() => void this.#draining.delete(draining));
      this.#draining.add(draining);
    });
  }

  async idle(): Promise<void> {
    while (this.#draining.size > 0) await Promise.all(this.#draining);
  }

  async #drain(lane: string, waiting: Job[]): Promise<void> {
    while (waiting.length > 0) {
      // Waiting a turn of the event loop gathers the jobs of other requests. When the last wait gathered none, one
      // commit goes without it; the next looks again.
      const alone = this.#alone;
      await new Promise(alone ? process.nextTick : setImmediate);
      const jobs = waiting.splice(0, JOBS_PER_COMMIT_MAX);
      this.#alone = !alone && jobs.length === 1;
      let session: Session | undefined;
      try {
        // Every process takes the further locks in the same order, so none can wait for another in a circle.
        session = await this.#begin([lane, ...new Set(jobs.flatMap((job) => job.locks).sort())]);
        for (const answer of await new Batch(session).run(jobs)) answer();
      } catch (error) {
        await session?.rollback();
        for (const job of jobs) job.reject(storeUnavailable(error, this.#hint));
      }
    }
    this.#lanes.delete(lane);
  }
}
