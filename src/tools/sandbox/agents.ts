// What a coding agent needs in order to work inside the sandbox at all: its own folder, and its provider's key.
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, extname, join } from "node:path";
import { isWithin, realPath } from "../../policy/resolve-path.ts";
import type { Confinement } from "./confine.ts";

export interface KnownAgent {
  /** Its folder, in the user's folder and in a project. */
  folder: string;
  /** Within that folder: what holds hooks, or other commands that would later run outside the sandbox. */
  settings: string[];
  /** Beside that folder, and only read. */
  files: string[];
  env: string[];
  hosts: string[];
}

const AGENTS: Record<string, KnownAgent> = {
  claude: {
    folder: ".claude",
    settings: ["settings.json", "settings.local.json", "plugins", "hooks", "commands", "agents", "skills"],
    files: [".claude.json"],
    env: ["ANTHROPIC_*", "CLAUDE_*", "DISABLE_*"],
    hosts: ["api.anthropic.com"],
  },
  gemini: {
    folder: ".gemini",
    settings: ["settings.json", "extensions", "commands", "trustedFolders.json"],
    files: [],
    env: ["GEMINI_*", "GOOGLE_GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT"],
    hosts: ["generativelanguage.googleapis.com"],
  },
  codex: {
    folder: ".codex",
    settings: ["config.toml", "hooks.json"],
    files: [],
    env: ["OPENAI_*", "CODEX_*"],
    hosts: ["api.openai.com"],
  },
};

export function knownAgent(program: string): KnownAgent | undefined {
  const name = basename(program, ".exe");
  return Object.hasOwn(AGENTS, name) ? AGENTS[name] : undefined;
}

/** The folder that a program is installed in: for one from npm, all the packages beside it. */
function installation(program: string): string {
  const path = realPath(program);
  const packages = path.indexOf("/node_modules/");
  return packages < 0 ? path : join(path.slice(0, packages), "node_modules");
}

/** Opens what `program` needs and, for a coding agent, closes the settings that hold its hooks. */
export function admitProgram(confinement: Confinement, workspace: string, program: string): void {
  const { readable, writable, frozen, env } = confinement;
  const candidates = program.includes("/")
    ? [program]
    : (env.PATH ?? "").split(":").map((folder) => join(folder, program));
  const found = candidates.find((path) => existsSync(path));
  if (found && !isWithin(realPath(dirname(found)), workspace))
    readable.push(installation(found), join(realPath(dirname(found)), basename(found)));
  const agent = knownAgent(program);
  if (!agent) return;
  const own = join(realPath(homedir()), agent.folder);
  confinement.hidden = confinement.hidden.filter((path) => !isWithin(path, own));
  readable.push(own, ...agent.files.map((name) => join(dirname(own), name)).filter((path) => existsSync(path)));
  writable.push(own);
  const inProject = agent.settings.filter((name) => extname(name) && name !== "trustedFolders.json");
  frozen.push(
    ...agent.settings.map((name) => join(own, name)),
    ...inProject.map((name) => join(workspace, agent.folder, name)),
  );
}

/** An absent file that is closed would be a device, which an agent takes for broken settings; so it is made, empty. */
export function prepareProgram({ frozen }: Confinement, program: string): void {
  const agent = knownAgent(program);
  if (!agent) return;
  mkdirSync(join(homedir(), agent.folder), { recursive: true });
  for (const path of frozen) {
    if (basename(dirname(path)) !== agent.folder || !agent.settings.includes(basename(path)) || existsSync(path))
      continue;
    mkdirSync(extname(path) ? dirname(path) : path, { recursive: true });
    if (extname(path)) writeFileSync(path, extname(path) === ".json" ? "{}\n" : "", { flag: "wx" });
  }
}
