// Verifies what a person has dropped on the page, with the same code as `remit verify`. Nothing is uploaded.
import "./no-eval.ts";
import { unzipSync } from "fflate";
import { type Source, type Verification, type VerifyOptions, verify } from "../src/ledger/index.ts";

const UNPACKED_BYTES_MAX = 1024 ** 3;
/** What file managers add to a folder or an archive. */
const LITTER = /(^|\/)(__MACOSX\/|\.DS_Store$|Thumbs\.db$)|\/$/;

async function unpack(archive: File): Promise<[string, Source][]> {
  let bytes = archive.size;
  const check = () => {
    if (bytes > UNPACKED_BYTES_MAX) throw new Error("That archive holds over 1 GiB. Unpack it, and drop the folder");
  };
  check();
  const files = unzipSync(new Uint8Array(await archive.arrayBuffer()), {
    filter({ name, originalSize }) {
      bytes += originalSize;
      check();
      return !LITTER.test(name);
    },
  });
  return Object.entries(files).map(([path, content]) => [path.split("/").at(-1) ?? "", content]);
}

export async function verifyFiles(dropped: File[], options: VerifyOptions): Promise<Verification> {
  const [only, ...others] = dropped;
  if (!only) throw new Error("There is no file in that");
  const files: [string, Source][] =
    others.length === 0 && /\.zip$/i.test(only.name)
      ? await unpack(only)
      : dropped.filter(({ name }) => !LITTER.test(name)).map((file) => [file.name, file]);
  const twice = files.find(([name], index) => files.findIndex(([other]) => other === name) < index);
  if (twice) throw new Error(`That holds two files named ${twice[0]}. Drop one export at a time`);
  return verify(Object.fromEntries(files), options);
}
