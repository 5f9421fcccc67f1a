// The servers of one config as one client sees them: started together, their lists merged, their tools pinned.
import { setTimeout as sleep } from "node:timers/promises";
import { globMatches } from "../../config/glob.ts";
import { readConfig } from "../../config/parse.ts";
import type { Policy } from "../../config/policy.ts";
import type { Config } from "../../config/schema.ts";
import { messageOf } from "../../formats/errors.ts";
import { isJsonObject, type JsonObject, parseJson } from "../../formats/json.ts";
import type { Core } from "../../runtime/core.ts";
import { masked } from "../../runtime/payload.ts";
import { NotExecuted } from "../../runtime/types.ts";
import type { Exchange } from "./exchange.ts";
import { log } from "./log.ts";
import { planPins, prefixed } from "./names.ts";
import { PINNED_MEMBERS, Pins } from "./pins.ts";
import { isEnabled } from "./upstream/launch.ts";
import { type Host, LISTS, type ListName, Upstream } from "./upstream/upstream.ts";
import { CODE, LEGACY, REMIT_INFO, RpcError, without } from "./wire/protocol.ts";

/** With several servers, how long the others wait for a slow one. Its tools are announced when it is up. */
const STRAGGLER_MS = 15_000;

export type Server = Upstream<Exchange>;

export interface Route {
  server: Server;
  /** The server's own name for it. */
  name: string;
  /** As clients see it: under its offered name, and as it was pinned. */
  shown: JsonObject;
}

export interface ToolRoute extends Route {
  inputSchema: JsonObject | undefined;
  /** The server's definition is not the pinned one. */
  changed: boolean;
}

export interface ServersOptions extends Partial<Pick<Host<Exchange>, "notified" | "asked" | "client">> {
  core: Core;
  configPath: string;
  config: Config;
  policies(): readonly Policy[];
  /** A list may have changed though no server has said so. */
  changed?(): void;
  /** What `${NAME}` reads. Default: this process's environment. */
  environment?: NodeJS.ProcessEnv;
  /** The config is being drafted, so there is no file to hold against the tools' schemas. */
  drafting?: boolean;
  /** Default: standard error. */
  log?(line: string): void;
}

function takes({ config }: Server, tool: string): boolean {
  const { includeTools = ["*"], excludeTools = [], disabledTools = [] } = config;
  const named = (pattern: string) => globMatches(pattern, tool);
  return includeTools.some(named) && !excludeTools.some(named) && !disabledTools.some(named);
}

export class Servers {
  readonly all: Server[];
  readonly pins: Pins;
  tools = new Map<string, ToolRoute>();
  /** Set while the tools are being read. A call waits for that, so that it never runs on a stale definition. */
  reading: Promise<void> | undefined;
  /** What is wrong with the config, given the tools' schemas. */
  configFault: string | undefined;
  readonly #options: ServersOptions;
  readonly #log: (line: string) => void;
  #started = false;
  #closed = false;

  constructor(options: ServersOptions) {
    const { core, config, policies } = options;
    this.#options = options;
    this.#log = (line) => (options.log ?? log)(masked(policies(), line) as string);
    this.pins = new Pins(core.store, options.configPath);
    const host: Host<Exchange> = {
      home: core.home,
      workspace: config.document.workspace,
      client: options.client ?? { version: LEGACY, info: REMIT_INFO, capabilities: {} },
      environment: options.environment ?? process.env,
      policies,
      log: (server, line) => this.#log(`${server.name}: ${line}`),
      asked: options.asked ?? (() => Promise.reject(new RpcError(CODE.noMethod, "Method not found"))),
      notified: (server, message, caller) => {
        if (message.method === "notifications/tools/list_changed") void this.readTools([server]);
        options.notified?.(server, message, caller);
      },
      connected: (server) => {
        if (this.#started) void this.readTools([server]).then(options.changed);
      },
    };
    const enabled = Object.entries(config.servers).filter(([, server]) => isEnabled(server));
    this.all = enabled.map(([name, server]) => new Upstream(name, server, host));
  }

  /** Starts them all. One that fails is reported and left out, and is tried again when it is next needed. */
  async start(patient = false): Promise<void> {
    const started = Promise.allSettled(this.all.map((server) => server.connect()));
    await (patient || this.all.length < 2 ? started : Promise.race([started, sleep(STRAGGLER_MS, 0, { ref: false })]));
    this.#started = true;
    await this.readTools(this.all.filter(({ live }) => live));
  }

  async #list(name: ListName, servers: Server[]): Promise<void> {
    const read = async (server: Server) => {
      // A server that is down must not hold up the others' lists. It announces itself once it is back.
      if (!server.live && this.all.length > 1) return void server.connect().catch(() => {});
      await server.list(name).catch((error) => {
        if (error instanceof NotExecuted || this.#closed) return;
        this.#log(`${server.name}: ${LISTS[name].method} failed: ${messageOf(error)}`);
      });
    };
    await Promise.all(servers.map(read));
  }

  /** Asks servers for their tools, and holds those against the pins. */
  readTools(servers = this.all): Promise<void> {
    const listed = Promise.all([this.reading, this.#list("tools", servers)]);
    const reading = listed
      .then(() => this.#pin())
      .catch((error) => {
        // Unchecked definitions must not be used.
        this.tools = new Map();
        if (!this.#closed) this.#log(`the tools could not be held against their pins: ${messageOf(error)}`);
      })
      .finally(() => {
        if (this.reading === reading) this.reading = undefined;
      });
    this.reading = reading;
    return reading;
  }

  async #pin(): Promise<void> {
    const { config } = this.#options;
    const offers = this.all.flatMap((server) => {
      const byName = new Map(server.items("tools").map((definition) => [definition.name as string, definition]));
      const taken = [...byName].filter(([tool]) => takes(server, tool));
      return taken.map(([tool, definition]) => ({ server: server.name, tool, definition, from: server }));
    });
    const pins = await this.pins.update((pins) =>
      planPins(pins, offers, Object.keys(config.servers), config.document.tools),
    );
    const tools = new Map<string, ToolRoute>();
    for (const [index, { from: server, tool, definition }] of offers.entries()) {
      const { name, proposed, definition: pinned } = pins[index] as (typeof pins)[number];
      const changed = proposed !== null;
      const accepted = changed
        ? { ...without(definition, ...PINNED_MEMBERS), ...(parseJson(pinned) as JsonObject) }
        : definition;
      const shown = name === tool ? accepted : { ...accepted, name };
      const inputSchema = isJsonObject(accepted.inputSchema) ? accepted.inputSchema : undefined;
      tools.set(name, { server, name: tool, shown, inputSchema, changed });
      if (changed && !this.tools.get(name)?.changed) {
        this.#log(`${server.name} has changed its tool ${name}, which is held: \`remit accept\` shows how`);
      }
    }
    const schemasOf = (routes: typeof tools) =>
      JSON.stringify([...routes].map(([name, route]) => [name, route.inputSchema]));
    const same = schemasOf(tools) === schemasOf(this.tools);
    this.tools = tools;
    if (!same && !this.#options.drafting) await this.checkConfig();
  }

  /** A rule or a `paths` that names no argument of its tool would never apply, so nothing runs until it is mended. */
  async checkConfig(): Promise<void> {
    const schemas = new Map([...this.tools].map(([name, { inputSchema }]) => [name, inputSchema ?? {}]));
    const fault = await readConfig(this.#options.configPath, schemas).then(() => undefined, messageOf);
    if (fault && fault !== this.configFault) this.#log(fault);
    this.configFault = fault;
  }

  /** The prompts of all servers, by the names that clients see. */
  async prompts(afresh: boolean): Promise<Map<string, Route>> {
    await this.#list(
      "prompts",
      this.all.filter(({ lists }) => afresh || !lists.prompts),
    );
    const offers = this.all.flatMap((server) =>
      server.items("prompts").map((shown) => ({ server, name: shown.name as string, shown })),
    );
    const rivals = Map.groupBy(offers, ({ name }) => name);
    return new Map(
      offers.map((route) => {
        const name = rivals.get(route.name)?.length === 1 ? route.name : prefixed(route.server.name, route.name);
        return [name, { ...route, shown: { ...route.shown, name } }];
      }),
    );
  }

  async resources(name: "resources" | "resourceTemplates"): Promise<JsonObject[]> {
    await this.#list(name, this.all);
    return this.all.flatMap((server) => server.items(name));
  }

  /** The server that a resource's URI, or a template, belongs to; and whether it lists that very URI. */
  async resourceOwner(uri: string, afresh = false): Promise<{ server: Server; listed: boolean } | undefined> {
    const servers = this.all.filter(({ capabilities }) => capabilities.resources);
    const stale = servers.filter(({ lists }) => afresh || !lists.resources || !lists.resourceTemplates);
    await Promise.all([this.#list("resources", stale), this.#list("resourceTemplates", stale)]);
    const patterns = (server: Server) => [
      ...server.items("resources").map((item) => item.uri as string),
      ...server.items("resourceTemplates").map((item) => (item.uriTemplate as string).replace(/\{[^{}]*\}/g, "*")),
    ];
    const lister = servers.find((server) => server.items("resources").some((item) => item.uri === uri));
    if (lister) return { server: lister, listed: true };
    const fitting = (fits: (pattern: string) => boolean) => servers.find((server) => patterns(server).some(fits));
    let server = servers.length === 1 ? servers[0] : fitting((pattern) => globMatches(pattern, uri));
    if (!server && !afresh) return this.resourceOwner(uri, true);
    // A tool's result may link to a resource that no list has.
    server ??= fitting((pattern) => pattern.split(":", 1)[0] === uri.split(":", 1)[0]);
    return server && { server, listed: false };
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all(this.all.map((server) => server.close()));
    await this.reading;
  }
}
