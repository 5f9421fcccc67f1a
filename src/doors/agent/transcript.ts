// The built-in agent's conversation. Each model call's record holds what was added to it, so any process can resume.
import type { AssistantModelMessage, ModelMessage } from "ai";
import { RemitError } from "../../formats/errors.ts";
import type { Kept } from "../../runtime/model/budget.ts";
import type { Seat } from "../../runtime/seat.ts";

export interface Reply {
  message: AssistantModelMessage;
  /** The tool calls whose arguments were not JSON, by the model's ids. */
  malformed: string[];
  /** The model stopped because of the output cap or a filter, not because it was done. */
  cutOff: boolean;
}

interface Step {
  version: 1;
  /** What was added since the reply before. */
  before: ModelMessage[];
  reply: Reply;
}

const STEPS = `SELECT output FROM records JOIN runs ON runs.id = records.run_id
  WHERE runs.line = ? AND type = 'UsageRecorded' AND call_id IS NOT NULL ORDER BY runs.generation, seq`;

/** In characters. Past it, the oldest tool results are left out of the prompt, half of it at a time. */
const PROMPT_LENGTH_MAX = 360_000;
const LEFT_OUT = {
  type: "text",
  value: "[This older result is left out. Call the tool again if you need it.]",
} as const;

export class Transcript {
  readonly steps: Step[];
  /** What the next model call adds. */
  pending: ModelMessage[] = [];

  private constructor(steps: Step[]) {
    this.steps = steps;
  }

  static async read({ core, frame }: Seat): Promise<Transcript> {
    const rows = await core.store.all<{ output: string | null }>(STEPS, frame.doc.line);
    const steps = rows.map(({ output }): Step | undefined => JSON.parse(output ?? "{}").value?.kept);
    if (steps.every((step): step is Step => step?.version === 1)) return new Transcript(steps);
    throw new RemitError("CONFLICT", `the conversation of run ${frame.doc.id} has been erased`, {
      hint: "start a new run",
    });
  }

  say(text: string): void {
    this.pending.push({ role: "user", content: text });
  }

  /** Whether the planner has been told exactly this. */
  holds(text: string): boolean {
    return this.steps.some(({ before }) => before.some(({ content }) => content === text));
  }

  /** What to store with the model call that gave `reply`. */
  add(reply: Reply): Kept {
    const step: Step = { version: 1, before: this.pending, reply };
    this.pending = [];
    return { callId: `model-${this.steps.push(step)}`, value: step };
  }

  prompt(): ModelMessage[] {
    const replies = (reply: Reply) => (reply.message.content.length > 0 ? [reply.message] : []);
    const messages = [...this.steps.flatMap(({ before, reply }) => [...before, ...replies(reply)]), ...this.pending];
    const lengths = messages.map((message) => JSON.stringify(message).length);
    // In large steps, so that the provider's cache of the prompt's start holds for many calls.
    const half = PROMPT_LENGTH_MAX / 2;
    let excess = Math.ceil((lengths.reduce((sum, length) => sum + length, 0) - PROMPT_LENGTH_MAX) / half) * half;
    return messages.map((message, index) => {
      if (excess <= 0 || message.role !== "tool" || index === messages.length - 1) return message;
      excess -= lengths[index] ?? 0;
      return { ...message, content: message.content.map((part) => ({ ...part, output: LEFT_OUT })) };
    });
  }
}
