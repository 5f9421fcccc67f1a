import { useState } from "preact/hooks";
import { plural } from "../../src/formats/text.ts";
import type { Verification } from "../../src/ledger/index.ts";
import { query } from "../api.ts";
import { useAction } from "../hooks.ts";
import { Card, Problem } from "../parts/common.tsx";
import { Icon } from "../parts/icon.tsx";
import { Text } from "../parts/text.tsx";

/** The files that were dropped, or those in a folder that was. */
async function filesOf({ items, files }: DataTransfer): Promise<File[]> {
  const folder = items[0]?.webkitGetAsEntry();
  if (!folder?.isDirectory) return [...files];
  const reader = (folder as FileSystemDirectoryEntry).createReader();
  const found: File[] = [];
  for (;;) {
    const entries = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
    if (entries.length === 0) return found;
    for (const entry of entries.filter(({ isFile }) => isFile) as FileSystemFileEntry[]) {
      found.push(await new Promise((resolve, reject) => entry.file(resolve, reject)));
    }
  }
}

function Verdict({ result: { ok, receipts, problems, summary }, pinned }: { result: Verification; pinned: boolean }) {
  const lines = ok ? summary : problems.map(({ file, message }) => (file ? `${file}: ${message}` : message));
  return (
    <div class={`verdict ${ok ? "good" : "bad"}`} role="status">
      <p class="verdict-title">
        <Icon name={ok ? "evidence" : "warn"} /> {ok ? `Verified: ${plural(receipts, "receipt")}` : "Not verified"}
      </p>
      {lines.slice(0, 20).map((line) => (
        <p key={line}>
          <Text value={line} />
        </p>
      ))}
      {!pinned && <p>Checked against the key that this service gave. To rely on less, pin a key of your own.</p>}
    </div>
  );
}

export function Verify() {
  const [key, setKey] = useState("");
  const [over, setOver] = useState(false);
  const [share, setShare] = useState(0);
  const [checked, setChecked] = useState<{ result: Verification; pinned: boolean }>();
  const { busy, error, run } = useAction();
  const check = (files: Promise<File[]> | File[]) =>
    run(async () => {
      setChecked(undefined);
      setShare(0);
      const keys = key.trim() || (await query("getKeys")).pem;
      const { verifyFiles } = await import("../verifier.ts");
      const result = await verifyFiles(await files, {
        keys,
        onProgress: ({ bytes, bytesTotal }) => setShare(Math.floor((100 * bytes) / bytesTotal)),
      });
      setChecked({ result, pinned: key.trim() !== "" });
    });
  const hover = (event: DragEvent) => {
    event.preventDefault();
    setOver(event.type === "dragover");
  };
  const drop = (event: DragEvent) => {
    hover(event);
    if (event.dataTransfer) check(filesOf(event.dataTransfer));
  };
  const choose = ({ currentTarget: input }: { currentTarget: HTMLInputElement }) => {
    check([...(input.files ?? [])]);
    input.value = "";
  };
  return (
    <Card title="Verify an export">
      <label class={over ? "drop over" : "drop"} onDragOver={hover} onDragLeave={hover} onDrop={drop}>
        <Icon name="upload" />
        <strong>{busy ? `Checking… ${share}%` : "Drop an export here, or choose one"}</strong>
        <small>A zip file, a folder or a file of receipts. It is checked in this browser, and sent nowhere.</small>
        <input type="file" multiple onChange={choose} />
      </label>
      <Problem error={error} />
      {checked && <Verdict {...checked} />}
      <details>
        <summary>Pin a key</summary>
        <label>
          The root's public key, as PEM or JWKS
          <textarea
            class="mono"
            rows={4}
            spellcheck={false}
            value={key}
            onInput={(event) => setKey(event.currentTarget.value)}
          />
        </label>
      </details>
    </Card>
  );
}
