// What the examples share: a Remit with a home of its own, a refund, and a person who approves it.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openRemit } from "remit-runtime";

export const home = mkdtempSync(join(tmpdir(), "remit-example-"));
process.once("exit", () => rmSync(home, { recursive: true, force: true }));
export const remit = await openRemit({ config: join(import.meta.dirname, "remit.yaml"), home });

export async function refund({ cents }: { cents: number }): Promise<string> {
  console.log(`refunded ${cents} cents`);
  return "refunded";
}

/** In real use this is `remit approve`, or the console, in another process. */
export async function approveAll(): Promise<void> {
  for (const { id, args } of await remit.approvals.list()) {
    console.log(`dana approves ${JSON.stringify(args)}`);
    await remit.approvals.approve(id, { by: "dana" });
  }
}
