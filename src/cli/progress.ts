import { setFlagsFromString } from "node:v8";

const REDRAW_MS = 100;

/** Streams receipts in `work`, with one line of progress on a terminal's standard error until it ends. */
export async function withProgress<Result>(
  doing: string,
  work: (show: (receipts: number, share: number) => void) => Promise<Result>,
): Promise<Result> {
  // V8 would give the short-lived garbage of a long stream a hundred megabytes, and be no faster for it.
  setFlagsFromString("--semi-space-growth-factor=1");
  const { stderr } = process;
  let drawnMs = Number.NEGATIVE_INFINITY;
  try {
    return await work((receipts, share) => {
      if (!stderr.isTTY || performance.now() - drawnMs < REDRAW_MS) return;
      drawnMs = performance.now();
      stderr.write(`\r${doing}: ${Math.floor(share * 100)}%, ${receipts.toLocaleString("en")} receipts\x1b[K`);
    });
  } finally {
    if (drawnMs >= 0) stderr.write("\r\x1b[K");
  }
}
