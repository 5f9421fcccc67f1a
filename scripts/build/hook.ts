// A host starts a process for every tool call, so the hook is CommonJS, which Node starts sooner, and all that a
// common call runs is in one file.
import { readFileSync } from "node:fs";
import { build, type OutputOptions } from "rolldown";

/** These, and all that they import statically. */
const COMMON_PATH = /src\/(?:doors\/hooks\/process|policy\/shell\/walk|store\/sqlite)\.ts$/;

export default async function buildHook(): Promise<string[]> {
  const manifest = JSON.parse(readFileSync("package.json", "utf8"));
  const installed = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies });
  const bundle = async (input: Record<string, string>, target: string, options: OutputOptions) => {
    const { output } = await build({
      input,
      platform: "node",
      checks: { ineffectiveDynamicImport: false },
      external: (id) => installed.some((name) => id === name || id.startsWith(`${name}/`)),
      transform: { target, define: { REMIT_VERSION: JSON.stringify(manifest.version) } },
      output: { dir: "dist", format: "cjs", entryFileNames: "[name].cjs", comments: false, ...options },
    });
    return output.flatMap((chunk) => (chunk.type === "chunk" ? chunk.moduleIds : []));
  };
  await bundle({ hook: "src/doors/hooks/launch.ts" }, "node12", {});
  return bundle({ "hook-main": "src/doors/hooks/process.ts" }, "node24", {
    chunkFileNames: ({ name }) => (name === "common" ? "hook-common.cjs" : "hook-[name]-[hash].cjs"),
    codeSplitting: { groups: [{ name: "common", test: COMMON_PATH }] },
    dynamicImportInCjs: false,
    minify: { codegen: { asciiOnly: true } },
  });
}
