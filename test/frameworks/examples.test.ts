import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { finished, makeSite, ROOT } from "../support/site.ts";

for (const name of ["plain", "ai", "openai-agents", "langchain"]) {
  test(`the ${name} example pauses, is approved, and refunds once`, async (t) => {
    const site = await makeSite(t);
    const { stdout, stderr } = await finished(site.node([join(ROOT, `examples/frameworks/${name}.ts`)]));
    assert.equal(stdout, 'paused\ndana approves {"cents":500}\nrefunded 500 cents\nDone.\n', stderr);
  });
}

test("the main export loads no framework", async (t) => {
  const program = `import { registerHooks } from "node:module";
    registerHooks({ resolve: (name, context, next) => (console.log(name), next(name, context)) });
    await import("${ROOT}/dist/index.js");`;
  const { stdout } = await finished((await makeSite(t)).node(["--input-type=module", "-e", program]));
  assert.match(stdout, /index\.js/);
  assert.doesNotMatch(stdout, /^(?:ai$|@ai-sdk|@openai|@?langchain|@anthropic-ai|@pydantic)/m);
});
