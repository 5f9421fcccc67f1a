// The entry with which a client starts the gateway.
import { fileURLToPath } from "node:url";
import { stringify as toToml } from "smol-toml";
import type { Flavour } from "./client-config.ts";

/** A file in the installed package's dist/. */
export function distFile(name: string): string {
  return fileURLToPath(new URL(name, import.meta.resolve("remit-runtime/remit.schema.json")));
}

export interface Entry {
  command: string;
  args: string[];
  env?: Record<string, string>;
}

/** Every path is absolute, as a desktop client starts it from no folder in particular, and often without the user's PATH. */
export function gatewayEntry(configPath: string, home: string, env: Record<string, string>): Entry {
  const args = [distFile("remit.js"), "mcp", "--config", configPath, "--home", home];
  return { command: process.execPath, args, ...(Object.keys(env).length > 0 && { env }) };
}

export function entryText(entry: Entry, flavour: Flavour): string {
  if (flavour === "json") return JSON.stringify({ mcpServers: { remit: entry } }, null, 2);
  if (flavour === "vscode") return JSON.stringify({ servers: { remit: { type: "stdio", ...entry } } }, null, 2);
  // Codex fills in no references; it passes variables on by name.
  const [passed, given] = [true, false].map((wanted) =>
    Object.entries(entry.env ?? {}).filter(([, value]) => value.startsWith("${") === wanted),
  );
  const remit = {
    ...entry,
    startup_timeout_sec: 60,
    env_vars: passed?.length ? passed.map(([name]) => name) : undefined,
    env: given?.length ? Object.fromEntries(given) : undefined,
  };
  return toToml({ mcp_servers: { remit } }).trim();
}
