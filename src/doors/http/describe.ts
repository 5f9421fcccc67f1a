// The service as other programs read it: OAP's manifest and an OpenAPI document, both made from the routes.
import * as z from "zod";
import { VERSION } from "../../formats/version.ts";
import type { Route } from "./route.ts";
import { anyObject, jsonSchemaOf } from "./shapes.ts";

const OAP_VERSION = "0.5.6";
const OAP_SITE = "https://openagentprotocol.io";

const CAPABILITIES = {
  commands: ["Start runs, propose calls, report outcomes and answer questions", "commands"],
  events: ["Every change of every run, as a list, a stream or a webhook", "events"],
  queries: ["Runs, approvals, receipts and the tree head", "queries"],
  lifecycle: ["Pause and resume an agent's subject", "registry"],
} as const;

/** Anyone can read it, so it holds nothing of the config. */
export function manifest(url: string, routes: readonly Route[]): object {
  const capabilities = Object.entries(CAPABILITIES).map(([name, [description, schema]]) => ({
    name: `io.oap.agents.${name}`,
    version: OAP_VERSION,
    description,
    spec: `${OAP_SITE}/specs/agents/${name}`,
    schema: `${OAP_SITE}/v1/schemas/agents/${schema}.json`,
    endpoints: routes
      .filter(({ capability }) => capability === name)
      .map(({ method, path, summary }) => ({ method, path, description: summary })),
  }));
  const service = {
    version: OAP_VERSION,
    description: "Remit: a governed runtime for AI agents",
    http: { endpoint: url },
  };
  const authentication = { type: "bearer", scheme: "Bearer" };
  return { oap: { version: OAP_VERSION, services: { "io.oap.agents": service }, capabilities, authentication } };
}

const errorSchema = z.object({
  error: z.object({ code: z.string(), message: z.string(), details: anyObject.optional() }),
});

function inline(schema: z.ZodType): { properties?: Record<string, object>; required?: string[] } {
  const { $schema: _, ...rest } = jsonSchemaOf(schema) as { $schema: string };
  return rest;
}

function operation({ method, path, summary, roles, status = 200, parameters, body, response, mediaType }: Route) {
  const { properties = {}, required = [] } = parameters ? inline(parameters) : {};
  const content = { [mediaType ?? "application/json"]: { schema: response ? inline(response) : {} } };
  return {
    operationId: `${method.toLowerCase()}${path.replace(/\W+(\w?)/g, (_, letter) => letter.toUpperCase())}`,
    summary,
    ...(roles === "public" ? { security: [] } : { "x-roles": roles }),
    parameters: [
      ...[...path.matchAll(/{(\w+)}/g)].map(([, name]) => ({
        name,
        in: "path",
        required: true,
        schema: { type: "string" },
      })),
      ...Object.entries(properties).map(([name, schema]) => ({
        name,
        in: "query",
        required: required.includes(name),
        schema,
      })),
      ...(path === "/commands" && body
        ? [{ name: "Prefer", in: "header", schema: { const: "return=representation" } }]
        : []),
    ],
    requestBody: body && { required: true, content: { "application/json": { schema: inline(body) } } },
    responses: {
      [status]: { description: "Success", content: status === 204 ? undefined : content },
      default: { $ref: "#/components/responses/Error" },
    },
  };
}

export function openApi(url: string, routes: readonly Route[]): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes)
    paths[route.path] = { ...paths[route.path], [route.method.toLowerCase()]: operation(route) };
  return {
    openapi: "3.1.0",
    info: { title: "Remit", version: VERSION },
    servers: [{ url }],
    security: [{ bearer: [] }],
    paths,
    components: {
      securitySchemes: { bearer: { type: "http", scheme: "bearer" } },
      responses: {
        Error: { description: "A refusal", content: { "application/json": { schema: inline(errorSchema) } } },
      },
    },
  };
}
