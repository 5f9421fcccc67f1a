import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { makeSite, permissive } from "../support/site.ts";

export const dana = { by: "dana" };

/** `program` changes files without naming them, as a build script does. */
const TOOLS = {
  program: { effect: "reversible" },
  save: { effect: "reversible", paths: ["path"] },
  wipe: { effect: "reversible", paths: ["path"], destructive: true },
};

export async function start(t, files = {}, { tools, snapshots, ...config } = {}, options = {}) {
  const site = await makeSite(t, files);
  const data = permissive({ tools: { ...TOOLS, ...tools }, snapshots: { scan: ["program"], ...snapshots }, ...config });
  const remit = await site.open(data, options);
  const sh = (script) => execFileSync("sh", ["-ec", script], { cwd: site.dir, env: site.env, encoding: "utf8" });
  const agent = (run) => {
    let count = 0;
    const call = async (tool, args, own, callId) => {
      const result = await run.call({ tool, args, callId }, own);
      assert.equal(result.status, "done", JSON.stringify(result));
      return result.value;
    };
    return {
      run,
      call,
      write: (path, content, callId) => call("repository.write", { path, content }, undefined, callId),
      read: (path, more) => call("repository.read", { path, ...more }),
      program: (script, callId) => call("program", { count: count++ }, () => sh(script), callId),
    };
  };
  return { site, remit, sh, agent, ...agent(await remit.startRun()) };
}

/** Every entry below a folder, with its mode and contents. Names are bytes. */
export function treeOf(folder, skip = /(?!)/, into = {}, prefix = "") {
  for (const name of readdirSync(folder, "buffer")) {
    const path = Buffer.concat([Buffer.from(folder), Buffer.from("/"), name]);
    const key = prefix + name.toString("latin1");
    if (skip.test(key)) continue;
    const stats = lstatSync(path);
    const contents = stats.isFile() ? readFileSync(path, "latin1") : stats.isSymbolicLink() ? readlinkSync(path) : "";
    into[key] = `${stats.mode.toString(8)} ${contents}`;
    if (stats.isDirectory()) treeOf(path, skip, into, `${key}/`);
  }
  return into;
}

export const listed = (files) => files.map(({ change, path }) => `${change} ${path}`);
export const keptOf = ({ kept }) => kept.map(({ path, because }) => `${path} ${because}`);
