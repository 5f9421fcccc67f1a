export const memoryTables: string[] = [
  // `owner` is a hash of the workspace and the principal, or empty in a shared scope. `folded` is the text for searching.
  `CREATE TABLE memories (
    id TEXT PRIMARY KEY, scope TEXT NOT NULL, owner TEXT NOT NULL, type TEXT NOT NULL, trusted BIGINT NOT NULL,
    run_id TEXT NOT NULL, updated_ms BIGINT NOT NULL, expires_ms BIGINT NOT NULL, folded TEXT NOT NULL, doc TEXT NOT NULL)`,
  "CREATE INDEX memories_by_scope ON memories (owner, scope)",
  "CREATE INDEX memories_by_expiry ON memories (expires_ms)",
];
