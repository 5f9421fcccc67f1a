// A host starts a process for every tool call, so the hook is CommonJS, which Node starts sooner, in few files.
import { readFileSync } from "node:fs";
import { build } from "rolldown";

export default async function buildHook(): Promise<string[]> {
  const manifest = JSON.parse(readFileSync("package.json", "utf8"));
  const installed = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies });
  const bundle = async (name: string, input: string, target: string) => {
    const { output } = await build({
      input,
      platform: "node",
      external: (id) => installed.some((name) => id === name || id.startsWith(`${name}/`)),
      transform: { target, define: { REMIT_VERSION: JSON.stringify(manifest.version) } },
      output: {
        file: `dist/${name}.cjs`,
        format: "cjs",
        codeSplitting: false,
        dynamicImportInCjs: false,
        comments: false,
        minify: { compress: false, mangle: false },
      },
    });
    return output.flatMap((chunk) => (chunk.type === "chunk" ? chunk.moduleIds : []));
  };
  await bundle("hook", "src/doors/hooks/launch.ts", "node12");
  return bundle("hook-main", "src/doors/hooks/process.ts", "node24");
}
