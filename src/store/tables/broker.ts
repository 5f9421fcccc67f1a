export const brokerTables = [
  // The queries that a sensitive table has taken, from all runs. `source` and all in `trace` are salted hashes.
  // Erasing a run sets its traces to NULL, and keeps the count.
  "CREATE TABLE broker_queries (source TEXT NOT NULL, at_ms BIGINT NOT NULL, run_id TEXT NOT NULL, trace TEXT)",
  "CREATE INDEX broker_queries_by_source ON broker_queries (source, at_ms)",
];
