// Kinds of value that several parts of remit.yaml share.
import * as z from "zod";
import { durationMs } from "../formats/duration.ts";

export const duration = z
  .string()
  .refine((value) => durationMs(value) > 0, "is not an ISO 8601 duration; write P1D for a day, PT15M for 15 minutes");

export const fieldPath = z.string().regex(/^[^.]+(\.[^.]+)*$/, "is not a dotted path such as order.account");
export const fieldPaths = z.array(fieldPath);
export const count = z.int().min(0);
