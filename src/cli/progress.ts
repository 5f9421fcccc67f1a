const REDRAW_MS = 100;

/** Runs `work` with one line of progress on a terminal's standard error, which is gone again when it ends. */
export async function withProgress<Result>(
  doing: string,
  work: (show: (receipts: number, share: number) => void) => Promise<Result>,
): Promise<Result> {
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
