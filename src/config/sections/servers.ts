import * as z from "zod";
import { text } from "../../formats/strings.ts";

export const serversSchema = z.record(
  text,
  z.strictObject({
    command: text.optional(),
    args: z.array(z.string()).optional(),
    env: z.record(text, z.string()).optional(),
    url: text.optional(),
    headers: z.record(text, z.string()).optional(),
  }),
);
