import assert from "node:assert/strict";
import { makeScene } from "../../test/service/scene.ts";
import { envelope, makeService, ROLES, receiver, SUPPORT } from "../../test/service/support.ts";
import { eventually } from "../../test/support/site.ts";

export default async function ({ check, published }) {
  const endings = [];
  const t = { after: (ending) => endings.push(ending) };
  const fits = (name, value) => {
    const validate = published(name.includes("#") ? `oap/${name.replace("#", ".json#/$defs/")}` : `oap/${name}.json`);
    assert.ok(validate(value), `${name}: ${JSON.stringify(validate.errors)} in ${JSON.stringify(value)}`);
  };
  const scene = await makeScene(t);
  const { admin, agent, nobody, run, service } = scene;

  await check("the service's manifest, catalogues and schema documents fit OAP", async () => {
    fits("discovery", await nobody.get("/.well-known/oap"));
    fits("agents/registry#serviceList", await admin.get("/services"));
    const [commands, queries] = [await admin.get("/commands"), await admin.get("/queries")];
    fits("agents/commands#commandCatalogue", commands);
    fits("agents/queries#queryCatalogue", queries);
    for (const { dataschema } of queries.queries) {
      fits("agents/queries#querySchemaDocument", await admin.get(dataschema.slice(service.url.length)));
    }
    for (const { dataschema } of commands.commands) {
      const { headers, body } = await admin.request("GET", dataschema.slice(service.url.length));
      assert.equal(headers.get("content-type"), "application/schema+json");
      assert.ok(body.produces.length > 0 && /any string will do/.test(body.description));
      fits("agents/commands#command", envelope(body.title, {}));
    }
    return `${commands.commands.length} commands, ${queries.queries.length} queries`;
  });

  await check("listed and streamed events fit OAP", async () => {
    const stream = await admin.stream();
    const { runId } = await agent.send("StartRun");
    await agent.send("StartRun", { runId });
    await admin.send("TerminateRun", { runId: run.id });
    await eventually(() => stream.events.at(-1)?.type === "RunSealed");
    for (const { sseId: _, ...event } of stream.events) fits("agents/events#event", event);
    const all = await admin.get("/events", { limit: 1000 });
    for (const page of [all, await admin.get("/events", { limit: 1 })]) fits("agents/events#eventList", page);
    return `${all.events.length} events of ${new Set(all.events.map(({ type }) => type)).size} types`;
  });

  await check("subscriptions and their deliveries fit OAP", async () => {
    const { admin } = await makeService(t, SUPPORT, { webhookHosts: ["127.0.0.1"] });
    const hook = await receiver(t);
    const asked = {
      serviceId: "support-agent",
      webhook: { url: hook.url, secret: "s" },
      filter: { types: ["RunStarted"] },
    };
    fits("agents/events#subscriptionRegistration", asked);
    const { body } = await admin.request("POST", "/subscriptions", asked);
    for (const one of [body, await admin.get(`/subscriptions/${body.id}`)])
      fits("agents/events#subscriptionDescriptor", one);
    await admin.send("StartRun");
    fits("agents/events#event", JSON.parse((await eventually(() => hook.requests[0])).body));
  });

  await check("every refusal of every route, for each role and for none, fits OAP", async () => {
    const { paths } = await admin.get("/openapi.json");
    const statuses = [];
    const note = ({ status, body }) => {
      if (status < 400) return;
      fits("error", body);
      statuses.push(status);
    };
    for (const caller of [nobody, ...ROLES.map((role) => scene[role])]) {
      for (const [path, methods] of Object.entries({ ...paths, "/nowhere": { get: {} } })) {
        for (const method of Object.keys(methods)) {
          note(await caller.request(method.toUpperCase(), `${path.replace(/{\w+}/g, "x")}?unknown=1`));
        }
      }
    }
    note(await agent.post("StartRun", { runId: run.id }));
    note(await agent.post("StartRun", { objective: "x".repeat(5_000_000) }));
    note(await agent.post("StartRun", { contract: { context: { prohibitedDataClasses: ["none-such"] } } }));
    assert.deepEqual([...new Set(statuses)].sort(), [400, 401, 403, 404, 409, 413, 422]);
    return `${statuses.length} refusals`;
  });
  for (const ending of endings) await ending();
}
