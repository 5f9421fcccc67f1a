export const gatewayTables = [
  // A server's tool as a person last accepted it, under one config file. `name` is what clients and the contract call
  // it, and `proposed` is the definition that the server gives now, if that differs.
  `CREATE TABLE pins (
    config TEXT NOT NULL, server TEXT NOT NULL, tool TEXT NOT NULL, name TEXT NOT NULL, definition TEXT NOT NULL,
    proposed TEXT, accepted_by TEXT, accepted_ms BIGINT NOT NULL, PRIMARY KEY (config, server, tool))`,
];
