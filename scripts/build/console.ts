// The console: one script, one style sheet, and the verifier, which loads when it is first used.
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "rolldown";

const STYLES = ["base", "shell", "parts", "inbox", "runs", "reports"];

export default async function buildConsole(): Promise<string[]> {
  const modules: string[] = [];
  for (const [name, input] of Object.entries({ console: "console/main.tsx", verifier: "console/verifier.ts" })) {
    const { output } = await build({
      input,
      platform: "browser",
      tsconfig: "console/tsconfig.json",
      external: name === "console" ? [/\/verifier\.ts$/] : [],
      output: { file: `dist/console/${name}.js`, format: "esm", minify: true, paths: () => "./verifier.js" },
    });
    modules.push(...output[0].moduleIds);
  }
  const styles = STYLES.map((name) => readFileSync(`console/styles/${name}.css`, "utf8"));
  writeFileSync("dist/console/console.css", styles.join("\n"));
  for (const file of ["index.html", "icon.svg"]) copyFileSync(`console/${file}`, `dist/console/${file}`);
  return modules;
}
