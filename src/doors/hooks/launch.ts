// dist/hook.cjs, the script that hosts run. It must load on any Node, and block if the rest does not load.
import { readFileSync, renameSync, statSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { Script } from "node:vm";
import { findHome } from "../../config/home.ts";

/**
 * Compiling is most of a hook's start, so V8's code is kept between calls. It is kept in Remit's home: in the
 * temporary folder, where Node would put it, an agent could replace it.
 */
function loadCached(file: string, home: string): typeof import("./process.ts") {
  const { size, mtimeMs } = statSync(file);
  const cache = join(home, "hook.cache");
  const stamp = Buffer.from(`${process.version} ${file} ${size} ${mtimeMs}`.padEnd(1024));
  let cachedData: Buffer | undefined;
  try {
    const kept = readFileSync(cache);
    if (stamp.equals(kept.subarray(0, stamp.length))) cachedData = kept.subarray(stamp.length);
  } catch {
    // There is none yet.
  }
  const source = `(function(exports,require,__filename,__dirname){${readFileSync(file, "utf8")}\n})`;
  const script = new Script(source, { filename: file, cachedData });
  // V8 compiles a function when it first runs, so the code is saved again whenever this process has run much more.
  const isStale = !cachedData || script.cachedDataRejected;
  process.once("exit", () => {
    if (!isStale && Math.random() > REFRESH_SHARE) return;
    try {
      const draft = `${cache}.${process.pid}`;
      writeFileSync(draft, Buffer.concat([stamp, script.createCachedData()]), { mode: 0o600, flush: true });
      renameSync(draft, cache);
    } catch {
      // The next call compiles again.
    }
  });
  const loaded = {};
  script.runInThisContext()(loaded, require, file, __dirname);
  return loaded as never;
}
const REFRESH_SHARE = 0.02;

const argv = process.argv.slice(2);
if (argv[0] === "hook") argv.shift();
try {
  if (Number.parseInt(process.versions.node, 10) < 24) throw new Error(`it needs Node 24, not ${process.version}`);
  const home = argv.includes("--home") ? argv[argv.indexOf("--home") + 1] : undefined;
  loadCached(join(__dirname, "hook-main.cjs"), findHome(home)).runHook(argv);
} catch (error) {
  const repair = "Ask the user to run `remit install` again, on Node 24 or later.";
  writeSync(2, `Remit blocks this, because its hook cannot start: ${error}\n${repair}\n`);
  process.exit(2);
}
