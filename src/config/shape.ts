// Turns what a schema objects to into problems that a person can act on.
import * as z from "zod";
import { quote } from "../formats/text.ts";
import { type Problem, suggest } from "./problems.ts";

const KINDS: Record<string, string> = {
  object: "a mapping of keys to values",
  record: "a mapping of names to values",
  array: "a list",
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
};

type JsonSchema = z.core.JSONSchema.JSONSchema;

function keysAt(schema: JsonSchema, path: readonly PropertyKey[]): string[] {
  if (schema.anyOf) return schema.anyOf.flatMap((option) => keysAt(option, path));
  const [key, ...rest] = path;
  if (key === undefined) return Object.keys(schema.properties ?? {});
  const inner = schema.properties?.[String(key)] ?? schema.items ?? schema.additionalProperties;
  return typeof inner === "object" ? keysAt(inner as JsonSchema, rest) : [];
}

function problemsOf(issue: z.core.$ZodIssue, schema: () => JsonSchema): Problem[] {
  const { path, input } = issue;
  const given = typeof input === "string" ? quote(input, 60) : typeof input === "object" ? "" : String(input);
  switch (issue.code) {
    case "unrecognized_keys":
      return issue.keys.map((key) => ({
        path: [...path, key],
        message: "is not a known key",
        fix: key === "mcpServers" ? 'call it "servers"' : suggest(key, keysAt(schema(), path)),
      }));
    case "invalid_value": {
      const message = input === undefined ? "is missing" : `cannot be ${given || "that"}`;
      return [{ path, message, fix: suggest(String(input ?? ""), issue.values.map(String)) }];
    }
    case "invalid_type": {
      const kind = KINDS[issue.expected] ?? issue.expected;
      if (input === undefined) return [{ path, message: "is missing", fix: `give ${kind}` }];
      const fix =
        (issue.expected === "array" && given && `write [${given}]`) ||
        (issue.expected === "string" && given && "put it in quotes") ||
        undefined;
      return [{ path, message: `must be ${kind}${given && `, not ${given}`}`, fix }];
    }
    case "too_small":
      return [{ path, message: issue.origin === "number" ? `must be at least ${issue.minimum}` : "may not be empty" }];
    case "too_big":
      return [{ path, message: `must be at most ${issue.maximum}${issue.origin === "number" ? "" : " long"}` }];
    case "invalid_union": {
      const closest = issue.errors.find((errors) => errors.some((inner) => inner.path.length > 0 || "keys" in inner));
      if (!closest) return [{ path, message: `cannot be ${given || "that"}` }];
      return closest.flatMap((inner) => problemsOf({ ...inner, path: [...path, ...inner.path] }, schema));
    }
    default:
      return [{ path, message: issue.message }];
  }
}

/** Respells, in `data` itself, a fixed word that differs only in letter case. Returns whether there was one. */
function respell(data: unknown, issue: z.core.$ZodIssue): boolean {
  if (issue.code !== "invalid_value" || typeof issue.input !== "string") return false;
  const typed = issue.input.trim().toLowerCase();
  const word = issue.values.find((value) => String(value).toLowerCase() === typed && typeof value === "string");
  const holder = issue.path.slice(0, -1).reduce((part, key) => Reflect.get(part as object, key), data);
  const key = issue.path.at(-1);
  return word !== undefined && key !== undefined && Reflect.set(holder as object, key, word);
}

/** Checks a private copy of data against a schema, and gives either the parsed value or all that is wrong with it. */
export function checkShape<Schema extends z.ZodType>(
  schema: Schema,
  data: unknown,
): { value: z.output<Schema> | undefined; problems: Problem[] } {
  const { data: value, error } = schema.safeParse(data, { reportInput: true, jitless: true });
  if (error?.issues.filter((issue) => respell(data, issue)).length) return checkShape(schema, data);
  let described: JsonSchema | undefined;
  const describe = () => {
    described ??= z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });
    return described;
  };
  return { value, problems: error?.issues.flatMap((issue) => problemsOf(issue, describe)) ?? [] };
}
