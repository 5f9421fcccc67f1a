import { RemitError } from "../formats/errors.ts";
import { quote } from "../formats/text.ts";
import type { Approval } from "../runtime/approvals/queue.ts";
import type { Remit } from "../runtime/remit.ts";

export const BATCH_OPTION = {
  batch: { value: "BATCH", help: "Every like question that `remit approvals` lists under this batch" },
} as const;

/** The approvals that a command names. All are found before any is answered. */
export async function chosenApprovals(remit: Remit, ids: string[], batch: string | undefined): Promise<Approval[]> {
  const named = await Promise.all(ids.map((id) => remit.approvals.get(id)));
  if (batch === undefined) return named;
  const alike = (await remit.approvals.list()).filter(
    (approval) => approval.batch === batch && !ids.includes(approval.id),
  );
  if (alike.length > 0) return [...named, ...alike];
  const hint = "a batch's name changes when a question joins it; `remit approvals` lists them";
  throw new RemitError("NOT_FOUND", `no question waits in the batch ${quote(batch)}`, { hint });
}
