import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { type HostName, objectOf } from "./host.ts";

/** Where each host lists its MCP servers, the file that wins first. */
const SERVER_FILES: Partial<Record<HostName, string[]>> = {
  "claude-code": [".mcp.json", "~/.claude.json"],
  gemini: [".gemini/settings.json", "~/.gemini/settings.json"],
  cursor: [".cursor/mcp.json", "~/.cursor/mcp.json"],
  codex: [".codex/config.toml", "~/.codex/config.toml"],
};

const REMIT_PROGRAM = /(?:^|[\\/])remit(?:\.js|-runtime(?:@[\w.]+)?)?$/;

/** Whether an entry of an `mcpServers` block starts `remit mcp`. */
export function startsGateway({ command, args }: { command?: unknown; args?: unknown }): boolean {
  const words = [command, args].flat().map(String);
  return words.some((word, at) => REMIT_PROGRAM.test(word) && words[at + 1] === "mcp");
}

async function serversIn(path: string, workspace: string) {
  try {
    const text = readFileSync(path, "utf8").trimStart();
    if (path.endsWith(".toml")) return objectOf((await import("smol-toml")).parse(text).mcp_servers as never);
    const { mcpServers, projects } = (await import("jsonc-parser/lib/esm/main.js")).parse(text);
    return { ...objectOf(mcpServers), ...objectOf(projects?.[workspace]?.mcpServers) };
  } catch {
    return {};
  }
}

/**
 * Whether the host's MCP server of this name is Remit's gateway, which judges and counts its calls itself. The host's
 * settings say so by starting `remit mcp`; a server that they do not start is the gateway if it is named `remit`.
 */
export async function isGateway(host: HostName, server: string, workspace: string): Promise<boolean> {
  for (const file of SERVER_FILES[host] ?? []) {
    const path = file.startsWith("~/") ? join(homedir(), file.slice(2)) : resolve(workspace, file);
    const entry = objectOf((await serversIn(path, workspace))[server]);
    if (entry.command !== undefined) return startsGateway(entry);
  }
  return server === "remit";
}
