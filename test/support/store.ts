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
