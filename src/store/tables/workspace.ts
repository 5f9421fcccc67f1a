export const workspaceTables = [
  // PostgreSQL only: since when a node has been without a connection. See store/postgres-presence.ts.
  "CREATE TABLE absences (owner TEXT PRIMARY KEY, since_ms BIGINT NOT NULL)",
];
