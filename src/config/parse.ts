import { realpathSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument } from "yaml";
import { messageOf } from "../formats/errors.ts";
import { copyJson, isJsonObject, type Json, type JsonObject } from "../formats/json.ts";
import { readConfigText } from "./file.ts";
import { expandHome } from "./home.ts";
import { checkMeaning } from "./meaning.ts";
import { ConfigError, type Problem } from "./problems.ts";
import { type Config, configSchema } from "./schema.ts";
import { dataClassName, type PartialContract, partialContractSchema, withDefaults } from "./sections/contract.ts";
import { checkShape } from "./shape.ts";

const CONTRACT_KEYS = Object.keys(partialContractSchema.shape);

const YAML_FIXES: Record<string, string> = {
  TAB_AS_INDENT: "indent with spaces",
  DUPLICATE_KEY: "keep one of the two",
  BAD_INDENT: "line it up with its neighbours",
  BLOCK_AS_IMPLICIT_KEY: 'check the indentation, and quote a value that holds ": "',
  BAD_ALIAS: 'quote a value that starts with *, as in "*"',
  MULTIPLE_DOCS: "keep one document",
};

interface Origin {
  /** The file's name in messages. */
  name: string;
  /** The folder that relative paths start from. */
  folder: string;
  lineOf?: (path: PropertyKey[]) => number | undefined;
  /** Input schemas of the tools that a door has found, so that a misspelt argument shows at load. */
  schemas?: ReadonlyMap<string, object> | undefined;
}

/** A key with nothing after it, as when its entries are commented out, is the same as no key. */
function withoutEmptySections(config: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(config).filter(([, value]) => value !== null));
}

/** Checks a config given as data, and reports everything that is wrong with it at once. */
export async function checkConfig(data: unknown, origin: Origin = { name: "config", folder: "." }): Promise<Config> {
  let json: Json;
  try {
    json = copyJson(data);
  } catch (error) {
    throw new ConfigError(origin.name, [{ path: [], message: messageOf(error) }]);
  }
  if (!isJsonObject(json)) {
    const message = json === null ? "is empty" : "must be a mapping of keys to values";
    throw new ConfigError(origin.name, [{ path: [], message, fix: "`remit init` drafts a config" }]);
  }
  const bare = !("contract" in json) && CONTRACT_KEYS.some((key) => key !== "evidence" && key in json);
  const { $schema: _, ...written } = withoutEmptySections(json);
  const config = bare ? { contract: written } : written;
  const { value, problems } = checkShape(configSchema, config);
  problems.push(...(await checkMeaning(config, origin.schemas ?? new Map())));

  let workspace = resolve(origin.folder, expandHome(typeof config.workspace === "string" ? config.workspace : "."));
  try {
    workspace = realpathSync.native(workspace);
  } catch {
    problems.push({ path: ["workspace"], message: `is ${workspace}, which does not exist`, fix: "create the folder" });
  }
  if (!value || problems.length > 0) {
    const located = problems.map((problem): Problem => {
      const path = bare ? problem.path.slice(1) : problem.path;
      return { ...problem, path, line: origin.lineOf?.(path) };
    });
    throw new ConfigError(origin.name, located);
  }
  const { servers, service, contract, ...rest } = value;
  return { servers, service, document: { ...rest, workspace, contract: withDefaults(contract) } };
}

/** Where the deepest part of `path` that the file has begins. */
function offsetOf(document: Document, path: PropertyKey[]): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const key of path) {
    const pair = isMap(node) ? node.items.find((item) => isScalar(item.key) && `${item.key.value}` === key) : undefined;
    node = isSeq(node) ? node.items[Number(key)] : pair?.value;
    const start = pair?.key ?? node;
    if (!isNode(start)) break;
    offset = start.range?.[0] ?? offset;
  }
  return offset;
}

/** Reads a config from YAML or JSON text. */
export async function parseConfig(text: string, path: string, schemas?: Origin["schemas"]): Promise<Config> {
  try {
    return await parseText(text, path, schemas);
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    // Text that was copied from a page or a chat often holds characters that look right and are not.
    const lines = text.split("\n");
    const fix = "the line holds a no-break space or a curly quote: type it again";
    const pasted = ({ line = 0 }: Problem) => /[\u00a0\u2018\u2019\u201c\u201d]/.test(lines[line - 1] ?? "");
    throw new ConfigError(
      path,
      error.problems.map((problem) => (pasted(problem) ? { ...problem, fix } : problem)),
    );
  }
}

async function parseText(text: string, path: string, schemas: Origin["schemas"]): Promise<Config> {
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter, prettyErrors: false, merge: true, stringKeys: true });
  const lineAt = (offset: number) => lineCounter.linePos(offset).line;
  const problems: Problem[] = [...document.errors, ...document.warnings].map(({ message, code, pos }) => ({
    path: [],
    message,
    fix: YAML_FIXES[code],
    line: lineAt(pos[0]),
  }));
  let data: unknown;
  try {
    if (problems.length === 0) data = document.toJS();
  } catch (error) {
    const alias = /^Unresolved alias.*: (.*)$/.exec(messageOf(error))?.[1];
    const where = alias === undefined ? {} : { line: lineAt(text.indexOf(`*${alias}`)), fix: YAML_FIXES.BAD_ALIAS };
    problems.push({ path: [], message: messageOf(error), ...where });
  }
  if (problems.length > 0) throw new ConfigError(path, problems);
  return checkConfig(data, {
    name: path,
    folder: dirname(path),
    schemas,
    lineOf: (at) => lineAt(offsetOf(document, at)),
  });
}

/** The whole config in a file, `servers` and `service` included. */
export function readConfig(path: string, schemas?: Origin["schemas"]): Promise<Config> {
  return parseConfig(readConfigText(path), path, schemas);
}

/** Checks the contract that is asked for a child run, or for a narrower run of a service. */
export async function checkContract(data: unknown, dataClasses: JsonObject): Promise<PartialContract> {
  const { value, problems } = checkShape(partialContractSchema, copyJson(data));
  if (value) problems.push(...(await checkMeaning({ contract: copyJson(value), dataClasses }, new Map())));
  if (!value || problems.length > 0) throw new ConfigError("contract", problems);
  const classes = value.context?.prohibitedDataClasses?.map(dataClassName);
  return classes ? { ...value, context: { ...value.context, prohibitedDataClasses: classes } } : value;
}
