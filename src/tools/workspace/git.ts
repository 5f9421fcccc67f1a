// Git's plumbing, in a repository of Remit's own. It never sees the user's repository, config, hooks or filters.
import { spawn } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { devNull } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { codeOf, RemitError } from "../../formats/errors.ts";
import { isWithin } from "../../policy/resolve-path.ts";
import { fromRaw, type RawPath } from "./raw-path.ts";

const CONFIG = `[core]
  repositoryformatversion = 0
  filemode = true
  symlinks = true
  fsync = none
  protectNTFS = false
  protectHFS = false
[index]
  version = 4
  skipHash = true
`;

/** Takes precedence over every .gitattributes, so that a file is compared byte for byte. */
const ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding\n";

export class Git {
  readonly #repository: string;
  readonly #root: RawPath;

  /** `folder` is where the private repository is kept, and `root` the tree that it looks at. */
  constructor(folder: string, root: RawPath) {
    this.#repository = join(folder, "git");
    this.#root = root;
    if (existsSync(join(this.#repository, "HEAD"))) return;
    for (const name of ["objects", "refs", "info"]) mkdirSync(join(this.#repository, name), { recursive: true });
    writeFileSync(join(this.#repository, "config"), CONFIG, { flush: true });
    writeFileSync(join(this.#repository, "info", "attributes"), ATTRIBUTES, { flush: true });
    writeFileSync(join(this.#repository, "HEAD"), "ref: refs/heads/main\n", { flush: true });
  }

  /** Gives a command these paths on its input, and returns those that it prints. */
  paths(args: string[], { index, input = [] }: { index?: string; input?: RawPath[] } = {}): Promise<RawPath[]> {
    const tree = fromRaw(this.#root);
    // An agent can write to the workspace, so no program is taken from there.
    const folders = (process.env.PATH ?? "").split(delimiter).filter((one) => isAbsolute(one) && !isWithin(one, tree));
    const env = {
      PATH: folders.join(delimiter),
      GIT_DIR: this.#repository,
      GIT_WORK_TREE: tree,
      GIT_INDEX_FILE: index,
      GIT_CONFIG_GLOBAL: devNull,
      GIT_CONFIG_NOSYSTEM: "1",
      GIT_ATTR_NOSYSTEM: "1",
      GIT_FLUSH: "0",
    };
    return new Promise((resolve, reject) => {
      const child = spawn("git", args, { cwd: tree, env, windowsHide: true });
      const output = { stdout: "", stderr: "" };
      for (const name of ["stdout", "stderr"] as const) {
        child[name].setEncoding("latin1").on("data", (text) => {
          output[name] += text;
        });
      }
      // The leading "./" keeps a name that starts with ":" from being read as a pattern.
      const lines = input.map((path) => `.${path.slice(this.#root.length)}\0`);
      child.stdin.on("error", () => {}).end(lines.join(""), "latin1");
      child.on("error", (error) => {
        const missing = codeOf(error) === "ENOENT" && existsSync(tree);
        reject(missing ? new RemitError("UNAVAILABLE", "git is not installed", { hint: "install git" }) : error);
      });
      child.on("close", (code) => {
        const names = output.stdout.split("\0").slice(0, -1);
        const nothingIgnored = code === 1 && args[0] === "check-ignore";
        if (code === 0 || nothingIgnored)
          resolve(names.map((name) => `${this.#root}/${name.replace(/^\.\/|\/$/g, "")}`));
        else reject(new RemitError("UNAVAILABLE", `git ${args[0]} failed: ${fromRaw(output.stderr).trim()}`));
      });
    });
  }

  /** Those of these paths that a .gitignore covers. */
  async ignored(paths: RawPath[]): Promise<Set<RawPath>> {
    if (paths.length === 0) return new Set();
    return new Set(await this.paths(["check-ignore", "--no-index", "-z", "--stdin"], { input: paths }));
  }
}
