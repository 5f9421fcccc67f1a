import { spawnSync } from "node:child_process";
import { startModel } from "../support/model-server.ts";
import { makeSite, skipWithout } from "../support/site.ts";

const HAS_SANDBOX = ["bwrap", "socat", "rg"].every((name) => spawnSync("which", [name]).status === 0);

/** Skips a test aloud where the sandbox cannot run. Returns whether it skipped. */
export const lacksSandbox = (t) => skipWithout(t, HAS_SANDBOX, "bubblewrap, socat or ripgrep");

/** A site, a scripted model, and `remit run` on both. */
export async function agentSite(t, files, script, modelName = "anthropic:claude-sonnet-4-5") {
  const site = await makeSite(t, files);
  const model = await startModel(script);
  t.after(model.close);
  const args = (...more) => ["run", "--run", "job", "--model", modelName, "--base-url", model.url, ...more];
  const run = async (...more) => {
    const ended = await site.cli(args("--json", ...more));
    return { ...ended, contract: ended.stdout ? JSON.parse(ended.stdout) : undefined };
  };
  const spent = async () => (await (await (await site.open(false)).run("job")).summary()).spent;
  return { site, model, args, run, spent };
}

/** What the model was last told, as text. */
export const lastTold = ({ requests }, at = -1) => {
  const body = requests.at(at);
  return JSON.stringify((body.messages ?? body.input ?? body.contents).at(-1));
};
