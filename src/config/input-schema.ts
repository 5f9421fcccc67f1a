// Checks arguments against a tool's JSON Schema. The schema is someone else's, so it is interpreted, never compiled.
import { type Schema, Validator } from "@cfworker/json-schema";
import { messageOf } from "../formats/errors.ts";
import { isExactNumber, type JsonObject, mapLeaves } from "../formats/json.ts";

/** Says what is wrong with the arguments, or nothing. */
export type InputCheck = (args: JsonObject) => string | undefined;

const DRAFTS = [
  ["draft-04", "4"],
  ["draft-06", "7"],
  ["draft-07", "7"],
  ["2019-09", "2019-09"],
] as const;

export function compileInputSchema(schema: object): InputCheck {
  const { $schema } = schema as Schema;
  const draft = DRAFTS.find(([name]) => $schema?.includes(name))?.[1] ?? "2020-12";
  let validator: Validator | undefined;
  return (args) => {
    try {
      validator ??= new Validator(structuredClone(schema), draft, true);
      const { errors } = validator.validate(mapLeaves(args, (leaf) => (isExactNumber(leaf) ? +leaf.rawJSON : leaf)));
      const fault = errors.findLast(({ keyword }) => keyword !== "false");
      return fault && `${fault.instanceLocation.replace("#", "args").replaceAll("/", ".")}: ${fault.error}`;
    } catch (error) {
      return `the tool's input schema cannot be used: ${messageOf(error).split("\n")[0]}`;
    }
  };
}
