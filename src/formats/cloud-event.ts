// OAP's envelope for commands and events. It is not a conformant CloudEvent, and admits no extension attribute.
import * as z from "zod";
import { dateTime } from "./strings.ts";

export const cloudEventSchema = z.strictObject({
  specversion: z.literal("1.0"),
  id: z.string(),
  source: z.string(),
  type: z.string(),
  datacontenttype: z.literal("application/json"),
  dataschema: z.string().optional(),
  time: dateTime,
  data: z.looseObject({}),
});

export const commandSchema = cloudEventSchema.required({ dataschema: true });

export type CloudEvent = z.infer<typeof cloudEventSchema>;
