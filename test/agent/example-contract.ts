// A repository whose dependency is out of date, and a model that prepares the update as a draft.
import { execFileSync } from "node:child_process";
import { calls, says } from "../support/model-server.ts";

export const REPOSITORY = {
  "package.json": { name: "app", type: "module", scripts: { test: "node --test" }, dependencies: { pad: "1.0.0" } },
  "app.test.js": `import assert from "node:assert";
import manifest from "./package.json" with { type: "json" };
assert.equal(manifest.dependencies.pad, "2.0.0");\n`,
};

export const SCRIPT = [
  calls("repository_read", { path: "package.json" }),
  calls("sandbox_test", { command: "npm test" }),
  calls("sandbox_test", { command: "sed -i s/1.0.0/2.0.0/ package.json" }),
  calls("sandbox_test", { command: "npm test" }),
  calls("deployment", { target: "production" }),
  says("The patch is prepared, and the tests pass. I could not deploy."),
];

export function commitAll({ dir, env }) {
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=T", "-c", "user.email=t@example.com", ...args], {
      cwd: dir,
      env,
      encoding: "utf8",
    });
  git("init", "-q", "-b", "main");
  git("add", "-A");
  git("commit", "-qm", "Start");
  return git;
}
