// Finds what is known of a program, by its name.
import { isAbsolute } from "node:path";
import { quote } from "../../../formats/text.ts";
import type { Call, Program } from "../call.ts";
import { FETCHED, isKnown, NAME, spelt, wordsOf } from "../values.ts";
import { INERT, LOOK, PRINT_A_NAME, PRINT_SETUP, READ, SUBCOMMANDS } from "./catalogue.ts";
import { CONTAINERS } from "./containers.ts";
import { DATABASES } from "./databases.ts";
import { FILES } from "./files.ts";
import { GIT } from "./git.ts";
import { INTERPRETERS, runFile } from "./interpreters.ts";
import { NETWORK } from "./network.ts";
import { PACKAGES } from "./packages.ts";
import { SEARCHES } from "./search.ts";
import { judgeSideEffects } from "./side-effects.ts";
import { judgeSubcommand } from "./subcommands.ts";
import { SYSTEM } from "./system.ts";
import { TEXT } from "./text.ts";
import { unknownProgram, unlistedProgram } from "./unknown.ts";
import { STARTERS } from "./wrappers.ts";

const PROGRAMS = new Map<string, Program>();

function list(names: string, program: Program): void {
  for (const name of wordsOf(names)) PROGRAMS.set(name, program);
}

list(INERT, () => {});
list(PRINT_A_NAME, () => NAME);
list(PRINT_SETUP, (call) => (/^(?:init|env|hook|activate|-s)?$/.test(call.args[0] ?? "") ? "" : unlistedProgram(call)));
list(LOOK, (call) => call.options("-I -L -P -d -c --exclude").operands.forEach((path) => void call.look(path)));
for (const [names, valued] of Object.entries(READ)) {
  list(names, (call) => call.options(valued).operands.forEach((path) => void call.read(path)));
}
for (const [names, rules] of Object.entries(SUBCOMMANDS)) {
  list(names, (call) => judgeSubcommand(call, rules) || unknownProgram(call, false));
}
for (const group of [
  FILES,
  TEXT,
  SEARCHES,
  STARTERS,
  INTERPRETERS,
  GIT,
  PACKAGES,
  NETWORK,
  DATABASES,
  CONTAINERS,
  SYSTEM,
]) {
  for (const names in group) list(names, group[names] as Program);
}

export const isListed = (name: string): boolean => PROGRAMS.has(name);

const SYSTEM_FOLDER = /^(?:\/usr(?:\/local)?|\/opt\/homebrew)?\/s?bin\/[^/]+$/;

/** Notes what a call does, and gives what it prints. */
export function judgeProgram(call: Call): string {
  const { program, name, args, state } = call;
  if (program.includes(FETCHED)) call.tag("downloaded-code");
  else if (!isKnown(name)) call.unresolved(`it cannot be told which program ${quote(spelt(program))} is`);
  // Git's own folder holds a program for each subcommand.
  if (/^git-[a-z]/.test(name)) return call.run(["git", name.slice(4), ...args]);
  const listed =
    PROGRAMS.get(name) ??
    PROGRAMS.get(name.replace(/^(mkfs)\..*/, "$1*")) ??
    PROGRAMS.get(name.replace(/^g(?=rm|cp|mv|sed|find|tar)/, ""));
  const isOwnFile = program.includes("/") && !(isAbsolute(program) && SYSTEM_FOLDER.test(program));
  if (isOwnFile) runFile(call, program);
  else if (state.variables.has("PATH") && name !== "export") call.changes();
  if (listed && args.length === 1 && /^--(?:version|help)$/.test(args[0] ?? "")) return call.derived();
  judgeSideEffects(call);
  const out = (listed ?? unlistedProgram)(call);
  return typeof out === "string" && !isOwnFile ? out : call.derived();
}
