// The OAuth tokens of a remote server: kept in Remit's home, and refreshed once however many calls or processes need it.
import { mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, messageOf, RemitError } from "../../../formats/errors.ts";
import { quote } from "../../../formats/text.ts";
import { sha256Hex } from "../../../ledger/hash.ts";
import { protectSecret } from "../../../policy/data-classes/literals.ts";
import { NotExecuted } from "../../../runtime/types.ts";

export const REQUEST_MS = 20_000;
const LOCK_STALE_MS = REQUEST_MS + 10_000;
const EXPIRY_MARGIN_MS = 30_000;

/** Who Remit is to an authorization server, and what its tokens are for. */
export interface Registration {
  tokenEndpoint: string;
  resource: string;
  clientId: string;
  clientSecret?: string | undefined;
  authMethod: string;
}

interface Grant extends Registration {
  format: 1;
  accessToken: string;
  refreshToken?: string | undefined;
  refreshAtMs?: number | undefined;
}

/** Asks the token endpoint, by a code or a refresh token. */
async function requestGrant(client: Registration & Partial<Grant>, fields: Record<string, string>): Promise<Grant> {
  const { clientId, clientSecret, authMethod, resource } = client;
  const body = new URLSearchParams({ ...fields, resource });
  const headers: Record<string, string> = { accept: "application/json" };
  if (clientSecret && authMethod === "client_secret_basic") {
    headers.authorization = `Basic ${btoa(`${encodeURIComponent(clientId)}:${encodeURIComponent(clientSecret)}`)}`;
  } else {
    body.set("client_id", clientId);
    if (clientSecret && authMethod !== "none") body.set("client_secret", clientSecret);
  }
  const signal = AbortSignal.timeout(REQUEST_MS);
  const response = await fetch(client.tokenEndpoint, { method: "POST", headers, body, signal, redirect: "error" });
  const answer = (await response.json().catch(() => ({}))) as Record<string, unknown>;
  if (!response.ok || typeof answer.access_token !== "string") {
    throw new RemitError("FORBIDDEN", `the token endpoint answered ${quote(String(answer.error ?? response.status))}`);
  }
  const lifeMs = Number(answer.expires_in) * 1000;
  return {
    ...client,
    format: 1,
    accessToken: answer.access_token,
    refreshToken: typeof answer.refresh_token === "string" ? answer.refresh_token : client.refreshToken,
    refreshAtMs: lifeMs > 0 ? Date.now() + lifeMs - Math.min(EXPIRY_MARGIN_MS, lifeMs / 2) : undefined,
  };
}

/** A refresh token may be good for one use, so two processes must not both spend it. */
async function withLock<Result>(path: string, work: () => Promise<Result>): Promise<Result> {
  for (;;) {
    try {
      writeFileSync(path, "", { flag: "wx" });
      break;
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
      const sinceMs = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
      if (Date.now() - sinceMs > LOCK_STALE_MS) rmSync(path, { force: true });
      await sleep(25);
    }
  }
  return work().finally(() => rmSync(path, { force: true }));
}

export class Bearer {
  static readonly #all = new Map<string, Bearer>();
  /** What a person can do about a 401. */
  readonly advice: string;
  readonly #path: string;
  #grant: Grant | undefined;
  #refreshing: Promise<void> | undefined;

  private constructor(path: string, server: string) {
    this.#path = path;
    this.advice = `sign in with \`remit login ${server}\``;
  }

  /** Tokens belong to a URL, so that a config which points the name elsewhere gets none of them. */
  static of(home: string, server: string, url: URL): Bearer {
    const path = join(home, "oauth", `${sha256Hex(url.href).slice(0, 32)}.json`);
    const bearer = Bearer.#all.get(path) ?? new Bearer(path, server);
    Bearer.#all.set(path, bearer);
    return bearer;
  }

  get signedIn(): boolean {
    return this.#load() !== undefined;
  }

  #load(): Grant | undefined {
    try {
      this.#hold(JSON.parse(readFileSync(this.#path, "utf8")));
    } catch {
      this.#grant = undefined;
    }
    return this.#grant;
  }

  #save(grant: Grant): void {
    const draft = `${this.#path}.${process.pid}`;
    mkdirSync(dirname(draft), { recursive: true, mode: 0o700 });
    writeFileSync(draft, JSON.stringify(grant), { mode: 0o600, flush: true });
    renameSync(draft, this.#path);
    this.#hold(grant);
  }

  #hold(grant: Grant): void {
    protectSecret(grant.accessToken);
    this.#grant = grant;
  }

  async signIn(client: Registration, fields: Record<string, string>): Promise<void> {
    this.#save(await requestGrant(client, { grant_type: "authorization_code", ...fields }));
  }

  signOut(): void {
    rmSync(this.#path, { force: true });
    this.#grant = undefined;
  }

  async #refresh(spent: string): Promise<void> {
    const grant = this.#load();
    if (grant?.accessToken !== spent || !grant.refreshToken) return;
    this.#save(await requestGrant(grant, { grant_type: "refresh_token", refresh_token: grant.refreshToken }));
  }

  /** The token to send. `rejected` is one that the server has just turned down. */
  async token(rejected?: string): Promise<string | undefined> {
    const grant = this.#grant;
    if (!grant) return undefined;
    const due = grant.refreshToken && Date.now() >= (grant.refreshAtMs ?? Number.POSITIVE_INFINITY);
    if (!due && grant.accessToken !== rejected) return grant.accessToken;
    this.#refreshing ??= withLock(`${this.#path}.lock`, () => this.#refresh(grant.accessToken)).finally(() => {
      this.#refreshing = undefined;
    });
    try {
      await this.#refreshing;
    } catch (error) {
      throw new NotExecuted(`its token could not be refreshed (${messageOf(error)}): ${this.advice}`);
    }
    return this.#grant?.accessToken;
  }
}
