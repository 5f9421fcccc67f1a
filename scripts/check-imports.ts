// Holds the layers of docs/architecture.md: a folder imports only from itself and from those listed before it.
import { globSync, readFileSync } from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";

const LAYERS = ["formats", "ledger", "config", "policy", "store", "tools", "runtime", "doors", "cli"];

/** Files directly in src/ are the package's entry points, above every layer. */
function layerOf(path: string): number {
  const [folder, ...rest] = relative("src", path).split(sep);
  if (rest.length === 0) return LAYERS.length;
  return LAYERS.indexOf(folder ?? "");
}

const faults: string[] = [];
const files = globSync("src/**/*.ts");
for (const file of files) {
  const layer = layerOf(file);
  if (layer < 0) faults.push(`${file} is in no layer`);
  for (const [, specifier = ""] of readFileSync(file, "utf8").matchAll(/\b(?:from|import)\s*\(?\s*"(\.[^"]+)"/g)) {
    if (layerOf(resolve(dirname(file), specifier)) > layer) faults.push(`${file} imports upwards: ${specifier}`);
  }
}
console.log(faults.length > 0 ? faults.join("\n") : `Imports point the right way in ${files.length} files.`);
process.exitCode = faults.length > 0 ? 1 : 0;
