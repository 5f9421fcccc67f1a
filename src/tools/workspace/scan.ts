// Finds what has changed in a whole tree since it was last scanned. Git's index says which paths are worth a look.
// A scan covers nested repositories and ignored files, but no `.git` and no ignored folder.
import { existsSync, linkSync, readdirSync, renameSync, rmSync, type Stats } from "node:fs";
import { join } from "node:path";
import { randomHex } from "../../ledger/hash.ts";
import { walk } from "./disk.ts";
import { Git } from "./git.ts";
import { indexOf, makeRoom } from "./prune.ts";
import { isBelow, nameOf, parentOf, type RawPath, rangeBelow } from "./raw-path.ts";
import type { Vault } from "./vault.ts";
import { ABSENT, hashOf, IGNORED, isFolder, modeOf, SETTLED_MS, Survey, type Version } from "./versions.ts";

export interface Delta {
  path: RawPath;
  old: Version;
  new: Version;
}

/** Looking at this many paths in each scan costs less than writing a large index. */
const UNINDEXED_MAX = 100;

export const knownVersion = (vault: Vault, path: RawPath): Version =>
  vault.value("SELECT version FROM known WHERE path = ?", path) ?? ABSENT;

export function knownBelow(vault: Vault, root: RawPath, onlyLoose = false): Map<RawPath, Version> {
  const query = `SELECT path, version FROM known WHERE path > ? AND path < ?${onlyLoose ? " AND loose = 1" : ""}`;
  const rows = vault.all<{ path: RawPath; version: Version }>(query, ...rangeBelow(root));
  return new Map(rows.map(({ path, version }) => [path, version]));
}

const wasVeiled = (version: Version) =>
  version === IGNORED || (isFolder(version) && (modeOf(version) & 0o500) !== 0o500 && process.getuid?.() !== 0);

class Scan {
  readonly #vault: Vault;
  readonly #root: RawPath;
  readonly #git: Git;
  readonly #index: string;
  readonly #survey: Survey;
  readonly #candidates = new Map<RawPath, Stats | undefined>();
  /** Entries of the index that no longer fit their file; and those together with all that the index lacks. */
  #stale: RawPath[] = [];
  #unindexed = new Set<RawPath>();
  readonly #ignored = new Set<RawPath>();
  /** Folders that were ignored or unreadable last time and are not now. Their files are new to the scan, but not new. */
  readonly #unveiled: RawPath[] = [];

  constructor(vault: Vault, root: RawPath) {
    this.#vault = vault;
    this.#root = root;
    this.#git = new Git(vault.folder, root);
    this.#index = indexOf(vault, root);
    this.#survey = new Survey(vault, { copy: true });
  }

  #add(path: RawPath): Stats | undefined {
    const { home } = this.#vault;
    const inHome = (path === home || isBelow(path, home)) && !isBelow(this.#root, home);
    if (inHome || nameOf(path).toLowerCase() === ".git") return undefined;
    if (!this.#candidates.has(path)) this.#candidates.set(path, this.#survey.stats(path));
    return this.#candidates.get(path);
  }

  async #enter(folders: RawPath[]): Promise<RawPath[]> {
    const open = folders.filter((folder) => this.#add(folder)?.isDirectory());
    // A folder that a scan has entered once stays in view, so that a new .gitignore hides no change.
    const ignored = await this.#git.ignored(open.filter((folder) => !isFolder(knownVersion(this.#vault, folder))));
    for (const folder of open) {
      if (ignored.has(folder)) this.#ignored.add(folder);
      else if (wasVeiled(knownVersion(this.#vault, folder))) this.#unveiled.push(folder);
    }
    return open.filter((folder) => !ignored.has(folder));
  }

  async #findCandidates(): Promise<void> {
    const index = this.#index;
    const listing = Promise.all([
      this.#git.paths(["diff-files", "--name-only", "--no-ext-diff", "-z"], { index }),
      this.#git.paths(["ls-files", "--others", "--directory", "-z"], { index }),
    ]);
    listing.catch(() => {});
    for (const path of knownBelow(this.#vault, this.#root, existsSync(index)).keys()) this.#add(path);
    const [stale, others] = await listing;
    this.#stale = stale;
    this.#unindexed = new Set([...stale, ...others]);
    // Git does not list a folder that has been made anew where its index still has files.
    for (const path of stale) {
      for (let at = parentOf(path); at.length > this.#root.length && !this.#candidates.has(at); at = parentOf(at))
        this.#add(at);
    }
    for await (const entries of walk(await this.#enter([...this.#unindexed]), (level) => this.#enter(level))) {
      for (const { path } of entries) if (this.#add(path)) this.#unindexed.add(path);
    }
  }

  /** The index is brought up to date before the files are read, so a change in between shows in the next scan. */
  async #nextIndex(): Promise<string | undefined> {
    const isWatched = (path: RawPath) => this.#isWatched(this.#candidates.get(path));
    const gone = this.#stale.filter((path) => !isWatched(path));
    const watched = [...this.#unindexed].filter(isWatched);
    if (gone.length + watched.length < (existsSync(this.#index) ? UNINDEXED_MAX : 1)) return undefined;
    for (const name of readdirSync(this.#vault.folder)) {
      if (name.startsWith("next-")) rmSync(join(this.#vault.folder, name), { force: true });
    }
    const index = join(this.#vault.folder, `next-${randomHex(4)}`);
    // A link keeps the time of the index, by which git tells which entries are too recent to trust.
    if (existsSync(this.#index)) linkSync(this.#index, index);
    const update = (flags: string[], input: RawPath[]) =>
      input.length > 0 && this.#git.paths(["update-index", ...flags, "-z", "--stdin"], { index, input });
    await update(["--force-remove"], gone);
    try {
      await update(["--add", "--remove", "--replace", "--info-only"], watched.sort());
    } catch {
      // A file has changed under git's hands, or cannot be read. The next scan then looks at all of these again.
      return undefined;
    }
    return index;
  }

  #isWatched(stats: Stats | undefined): boolean {
    if (!stats?.isFile()) return stats?.isSymbolicLink() === true;
    const readable = (stats.mode & (stats.uid === process.getuid?.() ? 0o400 : 0o004)) !== 0;
    return readable && stats.size <= this.#vault.limits.fileBytesMax;
  }

  async #readVersions(): Promise<Map<RawPath, Version>> {
    const vault = this.#vault;
    let needed = 0;
    for (const [path, stats] of this.#candidates) needed += this.#survey.bytesNeeded(path, stats);
    makeRoom(vault, needed);
    const versions = new Map<RawPath, Version>();
    for (const [path, stats] of this.#candidates) {
      versions.set(path, this.#ignored.has(path) ? IGNORED : stats ? this.#survey.version(path, stats) : ABSENT);
      await vault.pause();
    }
    return versions;
  }

  #isUnveiled(path: RawPath, unveiled: Set<RawPath>): boolean {
    for (let at = path; unveiled.size > 0 && at.length > this.#root.length; at = parentOf(at)) {
      if (unveiled.has(at)) return true;
    }
    return false;
  }

  async run(onDeltas: (deltas: Delta[]) => void): Promise<void> {
    const vault = this.#vault;
    const startMs = Date.now();
    await this.#findCandidates().catch(async (error) => {
      // The index is not synced, so a power cut may have torn it. It is only a cache.
      if (!existsSync(this.#index)) throw error;
      rmSync(this.#index);
      await this.#findCandidates();
    });
    const next = await this.#nextIndex();
    const versions = await this.#readVersions();
    const first = vault.fact(`scanned:${this.#root}`) === undefined;
    const unveiled = new Set(this.#unveiled);
    const deltas: Delta[] = [];
    for (const [path, version] of versions) {
      const old = first ? ABSENT : knownVersion(vault, path);
      // Git compares times by the second, so it would miss a further change to a file that has only just changed.
      const settled = startMs - (this.#candidates.get(path)?.ctimeMs ?? 0) > SETTLED_MS;
      const lingers = next === undefined && this.#unindexed.has(path);
      const watched = hashOf(version) && settled && !lingers;
      if (version === ABSENT && !lingers) vault.run("DELETE FROM known WHERE path = ?", path);
      else if (version !== old || hashOf(version)) {
        vault.run("INSERT OR REPLACE INTO known VALUES (?, ?, ?)", path, version, watched ? 0 : 1);
      }
      if (!first && version !== old && !this.#isUnveiled(old === IGNORED ? path : parentOf(path), unveiled))
        deltas.push({ path, old, new: version });
    }
    if (first) vault.setFact(`scanned:${this.#root}`, 1);
    onDeltas(deltas);
    vault.save();
    if (next && existsSync(next)) renameSync(next, this.#index);
  }
}

/** Brings what is known of a tree up to date. What `onDeltas` writes is saved together with that. */
export function scan(vault: Vault, root: RawPath, onDeltas: (deltas: Delta[]) => void = () => {}): Promise<void> {
  return new Scan(vault, root).run(onDeltas);
}

/** Scans the workspace, and notes the differences for the steps that are open. */
export function scanWorkspace(vault: Vault): Promise<void> {
  return scan(vault, vault.root, (deltas) => {
    if (deltas.length === 0 || !vault.value("SELECT 1 FROM steps WHERE ended IS NULL AND scans = 1")) return;
    const at = vault.tick();
    for (const delta of deltas)
      vault.run("INSERT INTO deltas VALUES (?, ?, ?, ?)", at, delta.path, delta.old, delta.new);
  });
}
