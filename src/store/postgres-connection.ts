// How Remit talks to a PostgreSQL server: the settings of each connection, and queries in the server's own dialect.
import pg from "pg";
import { sha256Hex } from "../ledger/hash.ts";
import type { SqlValue } from "./store.ts";

export const HINT = "check that the PostgreSQL server in REMIT_DATABASE_URL is running and has room";

const WAIT_MS = 10_000;
const ANSWER_MS = 60_000;
const STATEMENTS_PREPARED_MAX = 500;

const SETTINGS = {
  lock_timeout: WAIT_MS,
  // A node that freezes inside a commit loses that commit, and so frees the run for the others.
  idle_in_transaction_session_timeout: 30_000,
  idle_session_timeout: 0,
  // The server closes the connections of a machine that has lost power within half a minute.
  tcp_keepalives_idle: 15,
  tcp_keepalives_interval: 5,
  tcp_keepalives_count: 3,
  // A prepared statement keeps its plan, and one made while a table was small would go on to read all of it.
  enable_seqscan: "off",
  jit: "off",
};

/** Any `synchronous_commit` but `off` waits for the disk, and some wait for replicas too, so those are left alone. */
const SET_UP = `SELECT set_config(name, value, false) FROM pg_settings JOIN (VALUES
  ${Object.entries(SETTINGS).map(([name, value]) => `('${name}', '${value}')`)},
  ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'))
  ) AS wanted (name, value) USING (name)`;

export async function setUp(client: pg.ClientBase): Promise<void> {
  await client.query(SET_UP);
}

export function configOf(url: string): pg.ClientConfig {
  const types = new pg.TypeOverrides();
  for (const type of [pg.types.builtins.INT8, pg.types.builtins.NUMERIC]) types.setTypeParser(type, Number);
  return {
    connectionString: url,
    fallback_application_name: "remit",
    types,
    pipeline: true,
    keepAlive: true,
    connectionTimeoutMillis: WAIT_MS,
    query_timeout: ANSWER_MS,
  };
}

export function poolOf(url: string, max: number): pg.Pool {
  const pool = new pg.Pool({ ...configOf(url), max, allowExitOnIdle: true, onConnect: setUp });
  // A connection that breaks fails its queries and leaves the pool. Unheard, its event would end the process.
  pool.on("error", () => {});
  pool.on("connect", (client) => client.on("error", () => {}));
  return pool;
}

const prepared = new Map<string, { name?: string; text: string }>();

/** A query with `?` for values, as a statement that each connection prepares once. */
export function statementOf(query: string, values: unknown[] | SqlValue[]): pg.QueryConfig {
  let statement = prepared.get(query);
  if (!statement) {
    let count = 0;
    statement = { text: query.replace(/'[^']*'|\?/g, (part) => (part === "?" ? `$${++count}` : part)) };
    if (prepared.size < STATEMENTS_PREPARED_MAX) {
      statement.name = `remit_${prepared.size}`;
      prepared.set(query, statement);
    }
  }
  return { name: statement.name, text: statement.text, values };
}

/** An advisory lock's 63-bit number. */
export const lockNumber = (name: string): string => String(BigInt(`0x${sha256Hex(name).slice(0, 16)}`) >> 1n);
