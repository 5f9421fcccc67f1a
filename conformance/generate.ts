// Documents for holding two validators against each other: valid ones drawn from a JSON Schema, and damaged ones.
import fc from "fast-check";

const HEX = fc.stringMatching(/^[a-fA-F0-9]{64}$/);

const FORMATS = {
  "date-time": [
    "2027-01-02T03:04:05Z",
    "2024-02-29T23:59:59.123+05:30",
    "2016-12-31T23:59:60Z",
    "2027-01-02t03:04:05z",
  ],
  "uri-reference": [
    "",
    "docs/a.md",
    "https://example.com/a?b=c#d",
    "file:///a%20b",
    "urn:x:y",
    "../up",
    "http://[::1]:80/",
  ],
};

/** Values that sit on or near the edge of some rule. */
const ODD_VALUES = [
  ...[null, true, 0, -1, 1.5, 1e21, "", "x", [], ["a", "a"], [1], [""], {}, { extra: 1 }],
  ...[
    "x".repeat(200),
    "x".repeat(201),
    "😀".repeat(200),
    "😀".repeat(4000),
    "x".repeat(4001),
    "1.0",
    "1.0.0\n",
    "a".repeat(63),
  ],
  ...[
    "2027-02-29T00:00:00Z",
    "2027-13-01T00:00:00Z",
    "2027-01-02T24:00:00Z",
    "2027-01-02T03:04:60Z",
    "2027-01-02T03:04:05",
  ],
  ...["2027-01-02", "2027-01-02 03:04:05Z", "a b", "a%2", "a#b#c", "C:\\file", "é", "<a>", "a[0]"],
  ...Object.values(FORMATS).flat(),
];

export function validDocuments(schema, root = schema) {
  const of = (inner) => validDocuments(inner, root);
  if (schema.$ref) return of(root.$defs[schema.$ref.split("/").at(-1)]);
  if ("const" in schema) return fc.constant(schema.const);
  if (schema.enum) return fc.constantFrom(...schema.enum);
  if (schema.type === "string") {
    if (schema.format) return fc.constantFrom(...FORMATS[schema.format]);
    if (schema.anyOf) return HEX;
    return schema.pattern
      ? fc.stringMatching(new RegExp(schema.pattern))
      : fc.string({ minLength: schema.minLength, unit: "grapheme" });
  }
  if (schema.anyOf) return fc.oneof(...schema.anyOf.map(of));
  if (schema.type === "null") return fc.constant(null);
  if (schema.type === "integer") return fc.integer({ min: schema.minimum });
  if (schema.type === "number") return fc.double({ min: schema.minimum, noNaN: true, noDefaultInfinity: true });
  if (schema.type === "array")
    return fc.uniqueArray(of(schema.items), { minLength: schema.minItems, maxLength: 3, selector: JSON.stringify });
  const members = Object.entries(schema.properties ?? {}).map(([name, inner]) => [name, of(inner)]);
  return fc.record(Object.fromEntries(members), { requiredKeys: schema.required ?? [] });
}

function* places(holder) {
  for (const key of Object.keys(holder)) {
    yield [holder, key];
    if (typeof holder[key] === "object" && holder[key] !== null) yield* places(holder[key]);
  }
}

/** The document with each one member in turn removed, replaced by each odd value, or given an unknown neighbour. */
export function* damaged(original) {
  const document = JSON.parse(JSON.stringify(original));
  for (const [holder, key] of [...places(document)]) {
    const kept = holder[key];
    for (const value of ODD_VALUES) {
      holder[key] = value;
      yield document;
    }
    if (!Array.isArray(holder)) {
      delete holder[key];
      yield document;
      Object.assign(holder, { [key]: kept, unknownMember: "x" });
      yield document;
      delete holder.unknownMember;
    }
    holder[key] = kept;
  }
}
