import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import Ajv from "ajv";
import { parse } from "yaml";
import { makeSite, ROOT } from "./support/site.ts";

const CONFIG = `contract:
  intent: { objective: Answer tickets, riskClass: irreversible-change }
  authority:
    allowedTools: ["*"]
    writePolicy: approved-irreversible
tools:
  refund: { effect: irreversible, approval: standing, payment: { amount: cents, unit: minor } }
rules:
  - { tool: refund, when: "args.cents > 5000", then: ask, reason: Large refund }
`;

async function problemsOf(t, text) {
  const site = await makeSite(t, { "remit.yaml": text });
  const { code, stderr } = await site.cli(["check"]);
  assert.equal(code, 2);
  return stderr.replaceAll(`${site.dir}/`, "").trim().split("\n");
}

test("every fault of a config is reported at once, with its line and the likely fix", async (t) => {
  const problems = await problemsOf(
    t,
    `contract:
  intent: { riskClass: readonly }
  context: { prohibitedDataClasses: [secret] }
  authority:
    allowed_tools: [refund]
    requiredApprovals: [deploymnet]
  execution: { budgets: { maxToolCalls: "20" } }
tools:
  refund: { effect: irreversible, targets: account, payment: { amount: cents, unit: minor } }
  release: { tags: [deployment] }
renew: 1 day
rules:
  - { tool: refnud, then: deny }
  - { tool: refund, when: "args.cents >", then: ask }
  - { tool: refund, when: "has(args.centz) && args.centz > 5", then: deny }
  - { tool: refund, when: "run.principle == 'x'", then: allow }
`,
  );
  const expected = [
    /^remit.yaml:2: contract.intent.riskClass cannot be "readonly"; did you mean "read-only"\?/,
    /^remit.yaml:3: .*not a data class; did you mean "secrets"\?/,
    /^remit.yaml:5: contract.authority.allowed_tools is not a known key; did you mean "allowedTools"\?/,
    /^remit.yaml:6: .*no tool or tag; did you mean "deployment"\?/,
    /^remit.yaml:7: .*maxToolCalls must be a number, not "20"/,
    /^remit.yaml:9: tools.refund.targets must be a list, not "account"; write \["account"\]/,
    /^remit.yaml:10: tools.release.effect is missing; use one of: read, draft/,
    /^remit.yaml:11: renew is not an ISO 8601 duration; write P1D/,
    /^remit.yaml:13: rules\[0\].tool names "refnud".*did you mean "refund"\?/,
    /^remit.yaml:14: rules\[1\].when does not compile/,
    /^remit.yaml:15: rules\[2\].when reads args.centz.*did you mean "cents"\?/,
    /^remit.yaml:16: rules\[3\].then cannot be "allow"; use one of: ask, deny/,
    /^remit.yaml:16: rules\[3\].when does not compile.*did you mean "principal"\?/,
  ];
  assert.equal(problems.length, expected.length, problems.join("\n"));
  for (const [index, pattern] of expected.entries()) assert.match(problems[index], pattern);
});

test("text that is not YAML, or no config, names its cause", async (t) => {
  const cases = [
    ["", /is empty/],
    ["tools:\n\ta: 1\n", /remit.yaml:2: .*indent with spaces/],
    ["renew: “P1D”\n", /remit.yaml:1: .*curly quote/],
    ["known: []\nknown: []\n", /remit.yaml:2: .*keep one of the two/],
    ["known: [*@example.com]\n", /remit.yaml:1: .*quote a value that starts with \*/],
    [Buffer.from("\ufeffknown: []", "utf16le"), /is not UTF-8 text/],
    [`# ${"x".repeat(2 ** 21)}`, /limit of 2 MiB/],
    [`known: ${"[".repeat(20_000)}`, /remit.yaml:1: /],
    [Array.from({ length: 30 }, (_, n) => `k${n}: &a${n} [${n ? `*a${n - 1}, *a${n - 1}` : "x"}]`).join("\n"), /alias/],
  ];
  await Promise.all(cases.map(async ([text, pattern]) => assert.match((await problemsOf(t, text))[0], pattern)));
});

test("a config gives the same policy with a BOM, CRLF, capitals, empty sections, or as JSON", async (t) => {
  const site = await makeSite(t);
  const forms = {
    "remit.yaml": CONFIG,
    "windows.yaml": `\ufeff${CONFIG.replaceAll("\n", "\r\n")}`,
    "capitals.yaml": CONFIG.replace("effect: irreversible", "effect: Irreversible").replace("then: ask", "then: ASK"),
    "padded.yml": `---\n# Support desk\n\n${CONFIG}known:\n  # - a@example.com\n\n\n`,
    "remit.json": `\ufeff${JSON.stringify({ $schema: "remit.schema.json", ...parse(CONFIG) }, null, "\t")}`,
  };
  const checked = await Promise.all(
    Object.entries(forms).map(([name, text]) => site.json(["check", "--config", site.write(name, text)])),
  );
  assert.equal(new Set(checked.map(({ policyHash }) => policyHash)).size, 1);
});

test("a bare contract is a config, its runtime fields are ignored, and the defaults allow nothing", async (t) => {
  const site = await makeSite(t);
  const remit = await site.open({
    runId: "fixed",
    intent: { objective: "Look around" },
    context: { prohibitedDataClasses: ["production-secrets"] },
    authority: {},
    execution: { state: "completed" },
    evidence: { events: ["forged"] },
  });
  const run = await remit.startRun();
  const { runId, intent, context, authority, execution, evidence } = await run.contract();
  assert.notEqual(runId, "fixed");
  assert.ok(!evidence.events.includes("forged"));
  assert.deepEqual(intent, { objective: "Look around", riskClass: "read-only", successCriteria: ["Look around"] });
  assert.deepEqual(authority, { subject: "agent", allowedTools: [], writePolicy: "none", requiredApprovals: [] });
  assert.deepEqual(
    [context.prohibitedDataClasses, execution.state, execution.checkpointPolicy],
    [["secrets"], "running", "before-side-effect"],
  );
  assert.equal(run.check({ tool: "anything" }).decision, "deny");
});

test("the JSON Schema for editors takes a config and a bare contract, and refuses a misspelt key", () => {
  const validate = new Ajv({ strict: false, validateFormats: false }).compile(
    JSON.parse(readFileSync(join(ROOT, "dist/remit.schema.json"), "utf8")),
  );
  assert.ok(validate(parse(CONFIG)) && validate(parse(CONFIG).contract));
  assert.ok(!validate(parse(CONFIG.replace("approval:", "aproval:"))));
});
