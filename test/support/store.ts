import { generateKeyPairSync } from "node:crypto";

/** The store that `makeSite` uses: `REMIT_TEST_STORE=postgres` runs the same tests on PostgreSQL. */
export const STORE = process.env.REMIT_TEST_STORE === "postgres" ? "postgres" : "sqlite";

/** A node on PostgreSQL needs a key. The library reads it from the environment, so one key serves a whole process. */
export function signingKey() {
  process.env.REMIT_SIGNING_KEY ??= generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
  return process.env.REMIT_SIGNING_KEY;
}

/** A database of its own on a PostgreSQL server, dropped when the test ends. */
export async function postgresFor(t, serverUrl = undefined) {
  const { createDatabase, sharedServer } = await import("./postgres.ts");
  const { url, drop } = await createDatabase(serverUrl ?? (await sharedServer()));
  if (!serverUrl) t.after(drop);
  return { options: { databaseUrl: url }, env: { REMIT_DATABASE_URL: url, REMIT_SIGNING_KEY: signingKey() } };
}

/** The store that a test site uses: the options for `openRemit`, and the same as environment variables. */
export async function storeFor(t, _home) {
  return STORE === "postgres" ? postgresFor(t) : { options: {}, env: {} };
}

/**
 * Declares a test once for each store. `body` gets a function that makes an empty store, whose `options` and `env` go
 * over those of a site. Under REMIT_TEST_STORE both have been run already, and are skipped.
 */
export function onEachStore(test, name, body) {
  const options = {
    skip: STORE === "postgres" && "the run without REMIT_TEST_STORE covers both stores",
    timeout: 3_600_000,
  };
  test(`${name} (SQLite)`, options, (t) =>
    body(t, async () => ({ options: {}, env: { REMIT_SIGNING_KEY: signingKey() } })),
  );
  test(`${name} (PostgreSQL)`, options, async (t) => {
    const [{ HAS_POSTGRES }, { skipWithout }] = await Promise.all([import("./postgres.ts"), import("./site.ts")]);
    if (!skipWithout(t, HAS_POSTGRES, "PostgreSQL")) await body(t, () => postgresFor(t));
  });
}
