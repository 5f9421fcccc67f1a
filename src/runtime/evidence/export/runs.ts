// The runs that an export touches: the contract of each as of its last record there, and the policies that they name.
import type { Contract, RunState } from "../../../formats/contract.ts";
import type { Json } from "../../../formats/json.ts";
import { sha256Hex } from "../../../ledger/hash.ts";
import { buildContract, type Sealed, unjudged } from "../../contract.ts";
import type { Core } from "../../core.ts";
import { frameOf } from "../../frame.ts";
import { masked } from "../../payload.ts";
import { readPayload } from "../../records.ts";
import { type RunDoc, readDoc } from "../../run-doc.ts";

/** A run's last record in the export. */
export interface Last {
  seq: number;
  state: RunState;
  isSeal: boolean;
  policyHash: string;
}

/** The text of a policy. Undefined if it was erased. */
export async function policyText({ store }: Core, hash: string): Promise<string | undefined> {
  const row = await store.get<{ document: string }>("SELECT document FROM policies WHERE hash = ?", hash);
  return row && sha256Hex(row.document) === hash ? row.document : undefined;
}

export async function runAsOf(
  core: Core,
  runId: string,
  last: Last,
  policyKept: boolean,
): Promise<{ doc: RunDoc; contract: Contract }> {
  const doc = await readDoc(core.store, runId);
  const sealed = last.isSeal ? await readPayload<Sealed>(core.store, { runId, seq: last.seq }, "output") : undefined;
  if (sealed) return { doc, contract: sealed.contract };
  const policyHash = policyKept ? last.policyHash : doc.policyHash;
  const frame = await frameOf(core, core.store, { ...doc, length: last.seq + 1, state: last.state, policyHash });
  const contract = await buildContract(core.store, frame, unjudged(frame));
  return { doc, contract: masked([frame.policy], contract as Json) as Contract };
}
