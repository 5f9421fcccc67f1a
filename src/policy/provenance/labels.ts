import type { Action } from "../types.ts";

/** What a run has read and been told. A run shares its labels with its children and its successors. */
export interface Labels {
  /** It has received output that is not declared trusted. */
  exposed: boolean;
  /** For each kind of private read, the targets that its data may go to unasked. */
  privateTo: readonly (readonly string[])[];
  /** Whether a mark, as the functions below make them, has been set. */
  has(mark: string): boolean;
}

/** What one step adds to a run's labels. Marks are stored as salted hashes, so they can be tested but not listed. */
export interface LabelChange {
  exposed?: boolean;
  privateTo?: readonly string[] | undefined;
  marks?: readonly string[];
}

/** What the user's own words vouch for. */
export function labelWords(text: string): LabelChange {
  return { marks: text.split(/\s+/).map((word) => `user:${word}`) };
}

/** What a call's output brings into the run. `output` is undefined when a host runs the tool and has not reported yet. */
export function labelOutput({ spec }: Action, _output: unknown): LabelChange {
  const privateTo = spec.private === true ? [] : spec.private ? spec.private.to : undefined;
  return { exposed: spec.output !== "trusted", privateTo };
}

/** What a person vouches for by approving a call. */
export function labelApproval({ tool, acts }: Action): LabelChange {
  return { marks: acts.flatMap((act) => act.targets.map((target) => `approved:${tool}:${target}`)) };
}
