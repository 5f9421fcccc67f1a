// Makes every write of this process a point at which it can fail or die: each statement and commit of SQLite and
// PostgreSQL, each sync, and each change to a file. Import it before Remit.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { DatabaseSync, StatementSync } from "node:sqlite";
import timers from "node:timers/promises";

let onPoint = (_name) => false;

/** `decide` is called at each point. It may end the process, and returns whether the write is to fail. */
export function watchPoints(decide) {
  onPoint = decide;
}

export function point(name) {
  if (onPoint(name)) throw Object.assign(new Error(`injected fault ${name}`), { code: "EIO" });
}

const WRITE = /^\s*(INSERT|UPDATE|DELETE|COMMIT)/;

/** A failure after a lasting write stands for an answer that was lost. */
function wrap(owner, method, nameOf) {
  const original = owner[method];
  owner[method] = function (...args) {
    const name = nameOf(this, args);
    if (name) point(`before ${name}`);
    const result = original.apply(this, args);
    if (name && !/^(INSERT|UPDATE|DELETE)$/.test(name)) point(`after ${name}`);
    return result;
  };
}

wrap(StatementSync.prototype, "run", (statement) => WRITE.exec(statement.sourceSQL)?.[1]);
wrap(DatabaseSync.prototype, "exec", (_database, [sql]) => WRITE.exec(sql)?.[1]);
for (const method of ["fdatasyncSync", "fsyncSync", "renameSync", "unlinkSync"]) wrap(fs, method, () => method);

const { fdatasync } = fs;
fs.fdatasync = (descriptor, done) =>
  fdatasync(descriptor, (error) => done(error ?? (onPoint("after fdatasync") ? new Error("injected fault") : null)));

// Remit waits a second before it tries again to record an outcome.
const sleep = timers.setTimeout;
timers.setTimeout = (ms, ...rest) => sleep(Math.min(ms, 5), ...rest);
syncBuiltinESMExports();

if (process.env.REMIT_DATABASE_URL) {
  const { Client } = (await import("pg")).default;
  const { query } = Client.prototype;
  Client.prototype.query = function (config, ...rest) {
    const name = WRITE.exec(config.text ?? config)?.[1];
    if (name && onPoint(`before ${name}`)) this.connection.stream.destroy();
    const answer = query.call(this, config, ...rest);
    if (name !== "COMMIT") return answer;
    return answer.then((result) => {
      point("after COMMIT");
      return result;
    });
  };
}
