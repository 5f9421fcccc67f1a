// Which run an adapter works in, and what that run makes of a conversation's messages.
import { RemitError } from "../../formats/errors.ts";
import { sha256Hex } from "../../ledger/hash.ts";
import type { Remit } from "../../runtime/remit.ts";
import type { Run } from "../../runtime/run.ts";
import { expose } from "../../runtime/start.ts";
import type { StartRunOptions } from "../../runtime/types.ts";

/** A run, or the Remit that is to start or resume the run that the options name. */
export type RunSource = Run | Remit;

export interface GovernOptions extends Pick<StartRunOptions, "runId" | "principal" | "objective" | "known" | "facts"> {
  /**
   * The conversation's user messages are the words of the person whom the run acts for, and vouch for the targets in
   * them. Without it they are a stranger's: they vouch for nothing, and the run counts as exposed.
   */
  userInput?: boolean | undefined;
  /** Tools that Remit cannot stand in front of, such as those that the provider runs, and that you accept as such. */
  ungoverned?: readonly string[] | undefined;
}

async function openRun(source: RunSource, door: string, options: GovernOptions): Promise<Run> {
  const { runId, principal, objective, known, facts, userInput, ungoverned } = options;
  const exposed = !userInput || Boolean(ungoverned?.length);
  if ("startRun" in source) {
    if (runId !== undefined) return source.startRun({ runId, principal, objective, known, facts, door, exposed });
    const hint = "pass a Run, or a runId that is the same for the whole conversation";
    throw new RemitError("INVALID_INPUT", "the adapter cannot tell which run this is", { hint });
  }
  if (exposed) await expose(source.seat);
  return source;
}

export function checkSource(source: RunSource): void {
  if ("startRun" in Object(source) || "seat" in Object(source)) return;
  const hint = source instanceof Promise ? "await it first" : "pass what startRun or openRemit gives";
  throw new RemitError("INVALID_INPUT", `the first argument of govern is not a run or a Remit; ${hint}`);
}

/** Opens the run on first use, and again if that failed. */
export function lazyRun(source: RunSource, door: string, options: GovernOptions): () => Promise<Run> {
  checkSource(source);
  let opening: Promise<Run> | undefined;
  return () => {
    opening ??= openRun(source, door, options).catch((error) => {
      opening = undefined;
      throw error;
    });
    return opening;
  };
}

export function checkUngoverned(name: string, { ungoverned }: GovernOptions): void {
  if (ungoverned?.includes(name)) return;
  const hint = `give it a function of its own to run, or accept that with ungoverned: [${JSON.stringify(name)}]`;
  throw new RemitError("INVALID_INPUT", `Remit cannot govern the tool ${name}, which this process does not run`, {
    hint,
  });
}

/** The text of a message whose content is text or a list of parts. Files and images vouch for nothing. */
export function textOfContent(content: unknown): string {
  if (!Array.isArray(content)) return typeof content === "string" ? content : "";
  return content.flatMap((part) => (part?.type === "text" || part?.type === "input_text" ? part.text : [])).join("\n");
}

/** Records the user's messages that the run has not heard. Each model call brings all of them again. */
export async function hear(run: Run, messages: readonly string[]): Promise<void> {
  const { salt, notes } = await run.seat.refresh().then(({ doc }) => doc);
  const digestOf = (count: number) =>
    `${count}:${sha256Hex(salt + JSON.stringify(messages.slice(0, count))).slice(0, 24)}`;
  const count = Number.parseInt(String(notes?.heard), 10);
  const fresh = messages.slice(notes?.heard === digestOf(count) ? count : 0).filter((text) => text.trim() !== "");
  if (fresh.length === 0) return;
  await run.input(fresh.join("\n"));
  await run.seat.change(async (journal, [frame]) => {
    frame.doc.notes = { ...frame.doc.notes, heard: digestOf(messages.length) };
    journal.save(frame);
  });
}
