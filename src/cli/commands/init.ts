import { existsSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import { CONFIG_NAMES } from "../../config/file.ts";
import { expandHome } from "../../config/home.ts";
import type { Imported } from "../../doors/mcp/setup/client-config.ts";
import { RemitError } from "../../formats/errors.ts";
import { plural, quote } from "../../formats/text.ts";
import { command, usageError } from "../command.ts";
import { oneLine, print, printJson } from "../output.ts";

const NOTHING: Imported = { flavour: "json", servers: {}, secrets: new Map(), references: new Map(), notes: [] };

async function serversOf(configPath: string): Promise<Imported> {
  const { readConfig } = await import("../../config/parse.ts");
  const { importServers } = await import("../../doors/mcp/setup/client-config.ts");
  const { servers } = await readConfig(configPath);
  return importServers({ mcpServers: servers as never }, configPath, dirname(configPath));
}

export default command({
  usage: ["[--from FILE] [-- COMMAND... | -- URL]", "--preset coding"],
  options: {
    from: {
      value: "FILE",
      help: "A client's MCP settings, or: claude-desktop, claude-code, cursor, vscode, gemini, codex",
    },
    preset: { value: "NAME", help: "coding: a contract for a coding agent's hooks" },
    observe: { help: "Start in observe mode, which refuses nothing and records what it would have decided" },
    print: { help: "Print the draft and write no file. Alone, it describes the servers of the config that is there" },
  },
  details: "It starts each server once, to list its tools and pin their definitions. It never overwrites a file.",
  async run({ options, rest, open }) {
    const named = options.config ?? process.env.REMIT_CONFIG;
    const existing = (named ? [named] : CONFIG_NAMES).map((name) => resolve(name)).find((path) => existsSync(path));
    const path = existing ?? resolve(named || "remit.yaml");
    const shown = oneLine(relative(".", path));
    if (existing && !options.print) {
      throw new RemitError("CONFLICT", `${shown} exists, and was not changed`, {
        hint: "add --print to see a new draft, or name another file with --config",
      });
    }
    if (!existsSync(dirname(path))) throw usageError(`there is no folder ${dirname(path)}`);
    if (options.preset !== undefined && options.preset !== "coding")
      throw usageError(`there is no preset ${quote(options.preset)}`, "the one preset is coding");
    if ([options.preset, options.from, rest[0]].filter((given) => given !== undefined).length > 1) {
      throw usageError("give one of --preset, --from and a server after --");
    }
    const { draftFor, fileText, serverFromWords, variablesOf } = await import("../../doors/mcp/setup/init.ts");
    const save = (text: string) => {
      if (options.print) process.stdout.write(fileText(text, path));
      else writeFileSync(path, fileText(text, path), { flag: "wx" });
    };
    if (options.preset) {
      const { CODING_PRESET } = await import("../../doors/hooks/preset.ts");
      save(`${options.observe ? "mode: observe\n" : ""}${CODING_PRESET}`);
      if (options.print) return;
      return options.json
        ? printJson({ config: path })
        : print(`Wrote ${shown}. Next: remit install claude-code (or codex, gemini, cursor, openclaw)`);
    }

    const { clientFiles, findClientConfig, readClientConfig } = await import("../../doors/mcp/setup/client-config.ts");
    const workspace = realpathSync(dirname(path));
    const from = options.from === undefined ? undefined : findClientConfig(options.from);
    const given = from
      ? readClientConfig(from, workspace)
      : rest.length > 0
        ? serverFromWords(rest, workspace)
        : undefined;
    const imported = given ?? (existing ? await serversOf(existing) : NOTHING);
    const { core } = await open();
    const secretFiles = from && imported.secrets.size > 0 ? [from] : [];
    const { text, found } = await draftFor(imported, {
      core,
      configPath: path,
      fresh: !existing,
      observe: options.observe === true,
      secretFiles,
    });
    const failures = found.flatMap(({ failure }) => failure ?? []);
    // A command that cannot start is mistyped more often than not. A URL may only want a login, which needs the config.
    if (rest.length > 0 && failures[0] && !failures[0].includes("remit login"))
      throw new RemitError("UNAVAILABLE", `${failures[0]} Nothing was written.`);
    save(text);
    for (const line of [...imported.notes, ...failures]) console.error(oneLine(line));
    if (options.print) return;

    const { entryText, gatewayEntry } = await import("../../doors/mcp/setup/entry.ts");
    const { secrets, references, flavour } = imported;
    const needed = variablesOf(imported.servers).filter((name) => secrets.has(name) || references.has(name));
    const entry = gatewayEntry(
      path,
      core.home,
      Object.fromEntries(
        needed.map((name) => [name, secrets.has(name) ? "<its value>" : (references.get(name) ?? "")]),
      ),
    );
    if (options.json) return printJson({ config: path, servers: found, entry });
    const counts = found.map(({ name, tools }) => `${oneLine(name)} (${plural(tools, "tool")})`);
    print(
      `Wrote ${shown}${counts.length > 0 ? ` for ${counts.join(", ")}` : ", which allows Remit's own file tools in this folder"}. Read it before you use it.`,
    );
    print(
      `\nGive your MCP client this entry${given ? ", in place of those that it stands for" : ""}:\n\n${entryText(entry, flavour)}\n`,
    );
    if (secrets.size > 0) print("No secret was copied. Put each value under env, where it says <its value>.");
    const fromDesktop = from?.endsWith("claude_desktop_config.json");
    if (fromDesktop || secrets.size === 0) print("For Claude Desktop, `remit install claude-desktop` does all that.");
    const clients = [...clientFiles()].filter(([, files]) => files.some((file) => existsSync(expandHome(file))));
    if (!given && clients[0])
      print(
        `To draft from the servers that you have instead, delete ${shown} and run: remit init --from ${clients[0][0]}`,
      );
  },
});
