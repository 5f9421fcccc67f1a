import * as z from "zod";
import { text } from "../../formats/strings.ts";
import { count, duration } from "../values.ts";

export const BUILT_IN_DATA_CLASSES = ["secrets", "payment-cards", "ibans", "email-addresses", "phone-numbers"];

const credentialSchema = z
  .strictObject({
    env: z
      .string()
      .regex(/^[A-Z_][A-Z0-9_]*$/, "is not the name of an environment variable, such as API_TOKEN")
      .optional()
      .describe("The environment variable that holds the value."),
    file: text.optional().describe("The file that holds the value. Keep it outside the workspace."),
    audience: text.describe("The host or server that it is for. credentialAudience must admit it."),
    tools: z
      .array(text)
      .optional()
      .describe("The tools that get it: names or globs. Default: any that is aimed at the audience."),
    header: text.optional().describe("The header in which web.fetch sends it. Default: Authorization, after Bearer."),
  })
  .refine(({ env, file }) => (env === undefined) !== (file === undefined), "needs either env or file");

export type Credential = z.infer<typeof credentialSchema>;

export const dataKeys = {
  dataClasses: z
    .record(z.string().regex(/^[\w. -]{1,64}$/, "is not a name of letters, digits and hyphens"), text)
    .default({})
    .describe("Your own data classes: a name and an RE2 pattern each."),
  credentials: z.record(text, credentialSchema).optional().describe("What the executor hands to tools, by name."),
  broker: z
    .strictObject({
      queries: count.optional().describe("How many queries each sensitive table takes, across all runs. Default: 50."),
      window: duration.optional().describe("The time in which it takes that many. Default: P1D."),
      groupMin: z.int().min(2).optional().describe("The fewest rows that an aggregate may describe. Default: 10."),
      decimal: z.enum([".", ","]).optional().describe("The decimal mark in tables where the numbers leave it open."),
    })
    .optional(),
};
