// `remit-runtime/verify` as one file that imports nothing, so that a page can load it as it stands.
import { build } from "rolldown";

export default async function (): Promise<string[]> {
  const { output } = await build({
    input: "src/ledger/index.ts",
    platform: "browser",
    output: { file: "dist/verify.js", format: "esm", comments: false },
  });
  return output[0].moduleIds;
}
