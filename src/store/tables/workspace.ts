export const workspaceTables = [
  // PostgreSQL only: since when a node has been without a connection. See store/postgres-presence.ts.
  "CREATE TABLE absences (owner TEXT PRIMARY KEY, since_ms BIGINT NOT NULL)",
  // How far the compensation of each call has got, so that none runs twice.
  "CREATE TABLE compensations (line TEXT NOT NULL, call_id TEXT NOT NULL, status TEXT NOT NULL, PRIMARY KEY (line, call_id))",
];
