import { execFileSync } from "node:child_process";
import { globSync, statSync } from "node:fs";
import { join } from "node:path";
import { makeSite, permissive } from "../support/site.ts";

const standing = (targets, more) => ({ effect: "irreversible", approval: "standing", targets, ...more });

export const TOOLS = {
  read: { effect: "read" },
  clock: { effect: "read", output: "trusted" },
  staff: { effect: "read", output: "trusted", vouches: ["people.email", "email"] },
  customers: { effect: "read", private: { to: ["*@example.com"] } },
  fetch: { effect: "read", targets: ["url"] },
  note: { effect: "reversible" },
  mail: standing(["to", "cc"]),
  pay: standing(["account"]),
  chat: standing(["channel"], { outbound: true }),
  book: standing(["hotel"]),
  remove: standing(["id"], { destructive: true }),
};

/** A run under the tools above, with shorthands for calling them. */
export async function desk(t, { objective = "Test", config = {}, start = {} } = {}) {
  const site = await makeSite(t);
  const document = permissive({ ...config, tools: { ...TOOLS, ...config.tools } });
  const remit = await site.open(document);
  const run = await remit.startRun({ objective, ...start });
  return { site, document, remit, ...handsOn(run) };
}

export function handsOn(run) {
  return {
    run,
    call: (tool, args = {}, output = "ok") => run.call({ tool, args }, () => output),
    verdict: (tool, args = {}) => run.check({ tool, args }).decision,
  };
}

/** The same, after the run has read outside text. */
export async function exposedDesk(t, options) {
  const made = await desk(t, options);
  await made.call("read", {}, "Some outside text");
  return made;
}

/** All that the store holds, as text: every row of every table, and the bytes of each file in the home. */
export async function everythingStored({ home }, remit) {
  const { store } = remit.core;
  const list =
    store.kind === "sqlite"
      ? "SELECT name FROM sqlite_master WHERE type = 'table'"
      : "SELECT table_name AS name FROM information_schema.tables WHERE table_schema = current_schema()";
  const rows = [];
  for (const { name } of await store.all(list)) rows.push(await store.all(`SELECT * FROM "${name}"`));
  const files = globSync("*.{db,sqlite}*", { cwd: home }).filter((file) => statSync(join(home, file)).isFile());
  // Opening and closing the database here would drop this process's locks on it, so a child reads the files.
  return (
    JSON.stringify(rows) +
    (files.length > 0 ? execFileSync("cat", files, { cwd: home, encoding: "latin1", maxBuffer: 1e9 }) : "")
  );
}
