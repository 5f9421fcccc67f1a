// Checks Remit against other people's schemas and vectors, which are not part of this repository.
// Usage: npm run conformance -- DIR [CHECK...]
import assert from "node:assert/strict";
import { existsSync, globSync, readdirSync, readFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import Ajv from "ajv";
import Ajv2020 from "ajv/dist/2020.js";
import addFormats from "ajv-formats";

const [given, ...only] = process.argv.slice(2);
const dir = given && resolve(process.env.INIT_CWD ?? ".", given);
if (!dir || !existsSync(join(dir, "schemas"))) {
  console.error("Usage: npm run conformance -- DIR, where DIR holds the published schemas/ and vectors/.");
  process.exit(2);
}

const draft7 = addFormats(new Ajv({ strict: false }));
const draft2020 = addFormats(new Ajv2020({ strict: false }));
// OAP's discovery.json refers to a definition that its registry.json lacks. Remit emits nothing of that kind.
const MISSING = { "registry.json": { agentDescriptor: false } };
const schemas = new Map();
for (const file of globSync("**/*.json", { cwd: join(dir, "schemas") })) {
  const schema = JSON.parse(readFileSync(join(dir, "schemas", file), "utf8"));
  if (schema.$defs) schema.$defs = { ...MISSING[basename(file)], ...schema.$defs };
  const ajv = schema.$schema.includes("draft-07") ? draft7 : draft2020;
  ajv.addSchema(schema);
  schemas.set(file.replaceAll("\\", "/"), { ajv, schema });
}

/** The validator of a published schema, such as `oap/cloudEvent.json#/$defs/cloudEvent`, with formats on. */
function published(name) {
  const [file, pointer] = name.split("#");
  const { ajv, schema } = schemas.get(file) ?? assert.fail(`there is no schema ${file}`);
  return ajv.getSchema(pointer ? `${schema.$id}#${pointer}` : schema.$id) ?? assert.fail(`there is no schema ${name}`);
}

let passed = 0;
let failed = 0;

async function check(name, run) {
  try {
    const summary = await run();
    passed++;
    console.log(`ok      ${name}${summary ? `: ${summary}` : ""}`);
  } catch (error) {
    failed++;
    console.log(`FAILED  ${name}\n${String(error.stack ?? error).replace(/^/gm, "        ")}`);
  }
}

for (const file of readdirSync(join(import.meta.dirname, "checks"))) {
  if (only.length > 0 && !only.includes(basename(file, ".ts"))) continue;
  await (await import(`./checks/${file}`)).default({ dir, check, published });
}
console.log(`${passed} passed, ${failed} failed`);
process.exitCode = failed > 0 || passed === 0 ? 1 : 0;
