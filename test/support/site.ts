// A place for one test: a workspace and a home of its own, the library opened on them, and the command line.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { openRemit } from "remit-runtime";
import { storeFor } from "./store.ts";

assert.ok(Number.parseInt(process.versions.node, 10) >= 24, "the tests need Node 24; `npm test` installs it");

export const ROOT = resolve(import.meta.dirname, "../..");
export const REMIT = join(ROOT, "dist/remit.js");

/** Skips a test aloud when a program is missing. In CI that is a failure. Returns whether it skipped. */
export function skipWithout(t, present, what) {
  if (present) return false;
  assert.ok(!process.env.CI, `${what} is missing, and CI may not skip a test`);
  t.skip(`${what} is not installed`);
  return true;
}

/** Resolves with the exit code and the output of a child process, after giving it `input`. */
export function finished(child, input = "") {
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  child.stdin.on("error", () => {}).end(input);
  return new Promise((done) => child.on("close", (code, signal) => done({ code, signal, ...output })));
}

/** `files` maps paths in the workspace to text, or to data that is saved as JSON (which remit.yaml may be). */
export async function makeSite(t, files = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "remit-test-")));
  const dir = join(root, "workspace");
  const home = join(root, "home");
  mkdirSync(dir);
  const opened = [];
  const children = [];
  t.after(async () => {
    for (const child of children) child.kill("SIGKILL");
    for (const remit of opened) await remit.close();
    rmSync(root, { recursive: true, force: true, maxRetries: 5 });
  });
  const store = await storeFor(t, home);
  const site = {
    root,
    dir,
    home,
    config: join(dir, "remit.yaml"),
    env: {
      PATH: `${dirname(process.execPath)}:${process.env.PATH}`,
      HOME: root,
      REMIT_HOME: home,
      REMIT_DESKTOP: "off",
      ...store.env,
    },
    write(name, content) {
      const path = resolve(dir, name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(
        path,
        typeof content === "string" || content instanceof Uint8Array ? content : JSON.stringify(content, null, 2),
      );
      return path;
    },
    read: (name) => readFileSync(resolve(dir, name), "utf8"),
    /** Opens the library on config data or, by default, on the workspace's remit.yaml. */
    async open(config = site.config, options = {}) {
      const inWorkspace =
        config && typeof config === "object" && !config.authority ? { workspace: dir, ...config } : config;
      opened.push(await openRemit({ config: inWorkspace, home, ...store.options, ...options }));
      return opened.at(-1);
    },
    /** Starts Node in the workspace. It is killed when the test ends. */
    node(args, options = {}) {
      children.push(spawn(process.execPath, args, { cwd: dir, ...options, env: { ...site.env, ...options.env } }));
      return children.at(-1);
    },
    spawn: (args, options) => site.node([REMIT, ...args], options),
    cli: (args, { input, ...options } = {}) => finished(site.spawn(args, options), input),
    /** Runs a command with --json, which must succeed, and parses what it prints. */
    async json(args) {
      const { code, stdout, stderr } = await site.cli([...args, "--json"]);
      assert.equal(code, 0, stderr);
      return JSON.parse(stdout);
    },
  };
  for (const [name, content] of Object.entries(files)) site.write(name, content);
  return site;
}

/** A config that allows every tool up to irreversible effects, with `more` laid over it. */
export function permissive({ intent, context, authority, execution, ...more } = {}) {
  return {
    contract: {
      intent: { objective: "Test", riskClass: "high-impact-decision", ...intent },
      context,
      authority: { allowedTools: ["*"], writePolicy: "approved-irreversible", ...authority },
      execution,
    },
    ...more,
  };
}

export const codes = (result) => result.reasons.map((reason) => reason.code);
export const claimsOf = (receipt) => JSON.parse(Buffer.from(receipt.split(".")[1], "base64url").toString());
export const receiptsOf = async (run) => (await Array.fromAsync(run.receipts())).map(claimsOf);

/** A tool that notes the arguments of each call. */
export function counted(answer = () => "ok") {
  const tool = (args, context) => {
    tool.calls.push(args);
    return answer(args, context);
  };
  tool.calls = [];
  return tool;
}

/** Resolves with the first truthy thing that `look` gives. */
export async function eventually(look, timeoutMs = 20_000) {
  for (const endMs = Date.now() + timeoutMs; ; await new Promise((next) => setTimeout(next, 20))) {
    const found = await look();
    if (found) return found;
    assert.ok(Date.now() < endMs, `still waiting for ${look}`);
  }
}
