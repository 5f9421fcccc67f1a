import * as z from "zod";
import { text } from "../../formats/strings.ts";
import { count } from "../values.ts";

const webAddress = z.url({ protocol: /^https?$/, error: "is not an http or https URL" });
const hostnames = z.array(
  z
    .string()
    .toLowerCase()
    .regex(/^([\w.-]+|\[[\da-f:.]+\])$/, "is not a host name; leave out the scheme, the port and the path"),
);

export const serviceSchema = z.strictObject({
  host: text.default("127.0.0.1").describe("The address that `remit serve` listens on."),
  port: count.max(65_535).default(7364),
  url: webAddress
    .refine((url) => URL.parse(url)?.pathname === "/", "may have no path")
    .optional()
    .describe("Where people and agents reach the service, such as a proxy's address. Links are made from it."),
  hostnames: hostnames.default([]).describe("Further names that a request's Host header may hold."),
  tls: z
    .strictObject({ cert: text, key: text })
    .optional()
    .describe("PEM files, relative to the config. Needed outside loopback, unless `url` is an HTTPS proxy."),
  maxBodyBytes: count.min(1024).default(4 * 1024 * 1024),
  maxRequestsPerSecond: count.min(1).default(20_000).describe("For each sender, on each node."),
  maxAgentRunsPerDay: count
    .default(10_000)
    .describe("How many runs one agent may start for itself in a UTC day. With 0, only a user token starts runs."),
  webhookHosts: hostnames.default([]).describe("Hosts that webhooks may reach although they are private or use HTTP."),
  slack: webAddress.optional().describe("A Slack-compatible incoming webhook. Prefer REMIT_SLACK_URL: it is a secret."),
  otlp: webAddress.optional().describe("An OTLP/HTTP collector. Default: OTEL_EXPORTER_OTLP_ENDPOINT, else none."),
});

export type ServiceSettings = z.output<typeof serviceSchema>;
