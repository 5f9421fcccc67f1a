import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { makeSite, ROOT, skipWithout } from "../support/site.ts";
import { ADDRESS, busyRun, linesOf, refund, supportDesk } from "./support.ts";

const CHROMIUM = process.env.CHROMIUM ?? "/usr/bin/chromium";

async function openPage(t) {
  const browser = await chromium.launch({ executablePath: CHROMIUM });
  t.after(() => browser.close());
  return browser.newPage();
}

test("the published verifier checks an export in a browser, as it stands", async (t) => {
  if (skipWithout(t, existsSync(CHROMIUM), "Chromium")) return;
  const site = await makeSite(t);
  const remit = await site.open(supportDesk());
  await (await busyRun(remit)).finish();
  const { out } = await remit.export({ runId: "desk", out: join(site.dir, "out"), payloads: true });
  const server = createServer(({ url }, response) => {
    const isScript = url.endsWith(".js");
    response.writeHead(200, { "content-type": isScript ? "text/javascript" : "text/html" });
    response.end(isScript ? readFileSync(join(ROOT, "dist", basename(url))) : '<input type="file" multiple>');
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close());
  const page = await openPage(t);
  await page.goto(`http://127.0.0.1:${server.address().port}/`);

  const { pem } = await remit.keys.export();
  const verifyChosen = async (names) => {
    await page.setInputFiles(
      "input",
      names.map((name) => join(out, name)),
    );
    return page.evaluate(async (keys) => {
      const files = [...document.querySelector("input").files].map((file) => [file.name, file]);
      return (await import("/verify.js")).verify(Object.fromEntries(files), { keys });
    }, pem);
  };
  assert.partialDeepStrictEqual(await verifyChosen(readdirSync(out)), { ok: true, complete: true, receipts: 15 });
  assert.partialDeepStrictEqual(await verifyChosen(["receipts.jwt"]), { ok: true, complete: false });
  const lines = linesOf(site.read("out/receipts.jwt"));
  site.write("out/receipts.jwt", lines.with(6, lines[6].replace(/[^.]+$/, lines[5].split(".")[2])).join("\n"));
  assert.partialDeepStrictEqual(await verifyChosen(readdirSync(out)), {
    problems: [{ code: "INVALID_SIGNATURE", receipt: 7 }],
  });
});

test("the report answers an auditor's questions, loads nothing, and shows an agent's text as text", async (t) => {
  if (skipWithout(t, existsSync(CHROMIUM), "Chromium")) return;
  const site = await makeSite(t);
  const remit = await site.open(supportDesk());
  const run = await busyRun(remit);
  const markup = '<img src="x.png" onerror="document.title=1"></td></table>';
  await run.call({ tool: markup, args: {} }, () => "no");
  await run.call(refund(markup, 5), () => "paid");
  const page = await openPage(t);
  const requests = [];
  page.on("request", (request) => requests.push(basename(request.url())));
  const read = async (name, options) => {
    const { out } = await remit.export({ runId: "desk", out: join(site.dir, name), ...options });
    await page.goto(pathToFileURL(join(out, "report.html")).href);
    return page.$$eval("h2[id]", (headings) =>
      Object.fromEntries(headings.map((h2) => [h2.id, h2.nextElementSibling.textContent])),
    );
  };

  const told = await read("plain");
  assert.match(told.asked, /Answer today's support tickets.*Asked by\s*dana.*support-agent/s);
  assert.match(told.ran, /read_ticket.*find_staff.*refund.*order: A-2.*Done.*send_email.*Outcome unknown/s);
  assert.match(told.refused, /delete_account.*may not use this tool.*cents: 90000.*over the limit.*lee rejected it/s);
  assert.match(told.approved, /dana.*refund.*Approved.*cannot be undone.*lee.*Rejected/s);
  assert.match(told.changed, /refund.*cents: 4200.*cannot be undone/s);
  assert.match(told.uncertain, /may or may not have taken effect.*waiting for a person's answer/s);
  assert.ok(told.refused.includes(markup) && told.uncertain.includes(markup));
  assert.equal(await page.locator("img, script").count(), 0);
  await page.evaluate(axe.source);
  assert.deepEqual(
    (await page.evaluate(() => axe.run())).violations.map(({ id }) => id),
    [],
  );

  assert.ok((await read("full", { payloads: true })).refused.includes(ADDRESS));
  assert.deepEqual(requests, ["report.html", "report.html"]);
});
