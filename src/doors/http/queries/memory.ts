import * as z from "zod";
import { OVERSEERS } from "../context.ts";
import { flag, name } from "../shapes.ts";
import { query } from "./define.ts";

export const listMemory = query({
  description: "What agents remember, newest first.",
  roles: OVERSEERS,
  parameters: z.strictObject({
    scope: name().optional(),
    query: name(200).optional().describe("Words to look for."),
    all: flag.optional().describe("Every match, for an export. Default: the newest 200."),
  }),
  response: z.object({
    memories: z.array(z.looseObject({ id: z.string(), scope: z.string(), text: z.string(), trusted: z.boolean() })),
  }),
  async answer({ node: { remit } }, { all, ...filter }) {
    return { memories: await (all ? remit.memory.export(filter) : remit.memory.list({ ...filter, limit: 200 })) };
  },
});
