import * as z from "zod";
import { text } from "../../formats/strings.ts";
import { duration } from "../values.ts";

export const workspaceKeys = {
  snapshots: z
    .strictObject({
      maxMB: z.number().positive().optional().describe("The room for one workspace's snapshots. Default: 4096."),
      maxFileMB: z.number().positive().optional().describe("A larger file is not copied. Default: 256."),
      keep: duration.optional().describe("How long a run can be undone, and a draft applied. Default: P30D."),
      scan: z.array(text).optional().describe("Tools, by name or glob, that change files which they do not name."),
    })
    .optional(),
};
