import type * as z from "zod";
import type { Role } from "../../../runtime/tokens.ts";
import type { Caller } from "../context.ts";

export interface QueryDefinition<Parameters = never> {
  description: string;
  roles: readonly Role[];
  parameters: z.ZodObject;
  response: z.ZodType;
  /** `gone` aborts when the caller hangs up or the node shuts down. */
  answer(caller: Caller, parameters: Parameters, gone: () => AbortSignal): Promise<object>;
}

/** Keeps the type of the answer, from which the console takes its own. */
export function query<Schema extends z.ZodObject, Answer extends object>(
  definition: Omit<QueryDefinition, "answer"> & {
    parameters: Schema;
    answer(caller: Caller, parameters: z.output<Schema>, gone: () => AbortSignal): Promise<Answer>;
  },
) {
  return definition;
}
