// A small repository under the coding preset, in the folder of a user who has secrets and other work.
import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { CODING_PRESET } from "../../src/doors/hooks/preset.ts";
import { makeSite } from "./site.ts";

export async function makeCodingSite(t, files = {}) {
  const site = await makeSite(t, {
    "remit.yaml": CODING_PRESET,
    "package.json": { name: "app", scripts: { test: "node --test", ship: "npm test && git push" } },
    "README.md": "# App\n",
    "data.csv": "a,1\n",
    "src/app.ts": "export const oldName = 1; // TODO\n",
    "src/util.ts": "export {};\n",
    "scripts/build.sh": "#!/bin/sh\n",
    "build/out.js": "",
    "node_modules/.bin/local-tool": "",
    ".gitignore": "node_modules\n.env\n",
    ".env": "DATABASE_URL=postgres://db.example/app\n",
    ".env.example": "DATABASE_URL=\n",
    ".claude/settings.json": {},
    "../.ssh/id_rsa": "not a key\n",
    "../Documents/letter.txt": "Dear Ada\n",
    "../sibling/file.txt": "",
    ...files,
  });
  symlinkSync("../sibling", join(site.dir, "out"));
  symlinkSync(".env", join(site.dir, "innocent.txt"));
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
  const git = (...args) =>
    execFileSync("git", [...identity, ...args], { cwd: site.dir, env: site.env, encoding: "utf8" });
  git("init", "-q", "-b", "main");
  return Object.assign(site, {
    git,
    /** Opens the library as the site's user, whose folder is what `~` means. */
    openAsUser(config = site.config) {
      const { HOME } = process.env;
      process.env.HOME = site.root;
      t.after(() => Object.assign(process.env, { HOME }));
      return site.open(config);
    },
  });
}
