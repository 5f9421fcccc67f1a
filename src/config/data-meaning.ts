// What the keys about data can get wrong although their shape is right.
import { durationMs } from "../formats/duration.ts";
import { messageOf } from "../formats/errors.ts";
import { isJsonObject, type Json, type JsonObject, valuesAt } from "../formats/json.ts";
import { quote } from "../formats/text.ts";
import { globMatches } from "./glob.ts";
import { type Problem, suggest } from "./problems.ts";

const membersOf = (value: Json | undefined) => Object.entries(isJsonObject(value) ? value : {});

async function* patternProblems(config: JsonObject): AsyncGenerator<Problem> {
  for (const [name, source] of membersOf(config.dataClasses)) {
    if (typeof source !== "string") continue;
    const path = ["dataClasses", name];
    try {
      const pattern = (await import("re2js")).RE2JS.compile(source);
      if (pattern.matcher("").matches())
        yield { path, message: "matches the empty text", fix: "write + in place of *" };
    } catch (error) {
      const fix = "RE2 has no look-around and no back-references";
      yield { path, message: `is not an RE2 pattern: ${messageOf(error)}`, fix };
    }
  }
}

function* sourceProblems(config: JsonObject): Generator<Problem> {
  const seen = new Set<Json | undefined>();
  for (const [index, source] of valuesAt(config, ["contract", "context", "sources"]).entries()) {
    if (!isJsonObject(source)) continue;
    const path = ["contract", "context", "sources", index, "sourceId"];
    if (seen.has(source.sourceId)) yield { path, message: "is that of an earlier source", fix: "give each its own" };
    seen.add(source.sourceId);
  }
  const [freshness] = valuesAt(config, ["contract", "context", "freshnessPolicy"]);
  // Free text is allowed, and reported as unchecked. This catches a duration that was meant as one.
  if (
    typeof freshness === "string" &&
    /^(?:P\S*\d\S*|\d+ ?[a-z]+)$/i.test(freshness) &&
    Number.isNaN(durationMs(freshness))
  ) {
    const path = ["contract", "context", "freshnessPolicy"];
    yield { path, message: "is not an ISO 8601 duration", fix: "write P30D for 30 days, PT12H for 12 hours" };
  }
}

function* vouchingProblems(config: JsonObject): Generator<Problem> {
  const tools = membersOf(config.tools);
  const names = tools.map(([name]) => name);
  for (const [name, spec] of tools) {
    const takers = valuesAt(spec, ["vouchesFor"]).filter((tool) => typeof tool === "string");
    const path = ["tools", name, "vouchesFor"];
    if (takers.length > 0 && valuesAt(spec, ["vouches"]).length === 0)
      yield { path, message: "has no effect without vouches" };
    for (const tool of takers.filter((tool) => !tool.includes(".") || tool.includes("*"))) {
      if (!tool.includes("*") && names.some((described) => globMatches(described, tool))) continue;
      yield { path, message: `names ${quote(tool)}, which is no tool of this config`, fix: suggest(tool, names) };
    }
  }
}

export async function* dataProblems(config: JsonObject): AsyncGenerator<Problem> {
  yield* patternProblems(config);
  yield* sourceProblems(config);
  yield* vouchingProblems(config);
}
