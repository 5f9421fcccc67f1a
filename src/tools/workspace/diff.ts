import { FILE_HEADERS_ONLY, formatPatch, structuredPatch } from "diff";

export const DIFFED_BYTES_MAX = 2 * 1024 * 1024;
const DIFF_MS_MAX = 1000;

/** The text of a file, with any byte order mark kept. Undefined if it is not UTF-8 text. */
export function textOf(bytes: Uint8Array): string | undefined {
  try {
    return bytes.includes(0) ? undefined : new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

/** A unified diff. `undefined` stands for a file that is not there. */
export function unifiedDiff(name: string, before: Uint8Array | undefined, after: Uint8Array | undefined): string {
  const [old, fresh] = [before, after].map((bytes) => (bytes ? textOf(bytes) : ""));
  const sizes = `${before?.length ?? 0} bytes before, ${after?.length ?? 0} after`;
  if (old === undefined || fresh === undefined) return `Binary file ${name}: ${sizes}\n`;
  const names = [before ? `a/${name}` : "/dev/null", after ? `b/${name}` : "/dev/null"] as const;
  const patch = structuredPatch(...names, old, fresh, undefined, undefined, { context: 3, timeout: DIFF_MS_MAX });
  return patch ? formatPatch(patch, FILE_HEADERS_ONLY) : `File ${name} differs too much to show: ${sizes}\n`;
}
