// Verifying what is on disk, with threads once there is enough of it.
import { createReadStream, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { RemitError } from "../../formats/errors.ts";
import { FILES } from "../manifest.ts";
import type { VerifyOptions } from "../verify/session.ts";
import { type Source, sizeOf } from "../verify/source.ts";
import type { Verification } from "../verify/verify.ts";
import { refuseWrongFile } from "../verify/wrong-file.ts";
import { startThreads } from "./threads.ts";

export interface VerifyPathOptions extends Omit<VerifyOptions, "upstream"> {
  /** Exports, or files of receipts, that `upstream_proof` links lead to. */
  upstream?: readonly string[] | undefined;
  /** A C2SP tlog-proof, for a file that holds one receipt. */
  proof?: string | undefined;
}

/** Below about a thousand receipts, starting threads takes longer than they save. */
const THREADS_FROM_BYTES = 1024 * 1024;

function sourceOf(path: string): Source {
  const stats = statSync(path);
  // A pipe can be read only once.
  if (!stats.isFile()) return readFileSync(path);
  return { size: stats.size, stream: () => createReadStream(path, { highWaterMark: 128 * 1024 }) };
}

function isFolder(path: string): boolean {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats) return stats.isDirectory();
  throw new RemitError("INVALID_INPUT", `there is no ${path}`, {
    hint: "name an export's folder, or a file of receipts",
  });
}

const isFile = (path: string) => statSync(path, { throwIfNoEntry: false })?.isFile() === true;

/** Verifies an export's folder, or a file of receipts. Certificates beside a file count if a given key signed them. */
export async function verifyPath(path: string, options: VerifyPathOptions): Promise<Verification> {
  for (const place of [path, ...(options.upstream ?? [])])
    if (!isFolder(place)) refuseWrongFile(basename(place), dirname(place));
  const receiptsOf = (place: string) => (isFolder(place) ? join(place, FILES.receipts) : place);
  const upstream = (options.upstream ?? []).map(receiptsOf);
  const beside = [receiptsOf(path), ...upstream].map((file) => join(dirname(file), FILES.certificates)).filter(isFile);
  const certificates = [options.certificates, ...beside.map((file) => readFileSync(file, "utf8"))].join("\n");
  const names = isFolder(path) ? readdirSync(path).filter((name) => isFile(join(path, name))) : undefined;
  if (names && !Object.values(FILES).some((name) => names.includes(name))) {
    throw new RemitError("INVALID_INPUT", `the folder ${path} has no file of an export, so nothing was checked`, {
      hint: `name the folder that holds ${FILES.manifest} and ${FILES.receipts}`,
    });
  }
  const receipts = names && !existsSync(receiptsOf(path)) ? "" : sourceOf(receiptsOf(path));
  const threads = sizeOf(receipts) >= THREADS_FROM_BYTES ? startThreads() : undefined;
  try {
    // Loaded while the threads start.
    const { verifyExport, verifyReceipt, verifyReceipts } = await import("../verify/verify.ts");
    const all = { ...options, certificates, upstream: upstream.map(sourceOf), engine: threads?.engine };
    if (options.proof !== undefined) return await verifyReceipt(readFileSync(receiptsOf(path), "utf8"), all);
    if (!names) return await verifyReceipts(receipts, all);
    return await verifyExport(Object.fromEntries(names.map((name) => [name, sourceOf(join(path, name))])), all);
  } finally {
    await threads?.stop();
  }
}
