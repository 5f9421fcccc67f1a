import * as z from "zod";
import { text } from "../../formats/strings.ts";

export const BUILT_IN_DATA_CLASSES = ["secrets", "payment-cards", "ibans", "email-addresses", "phone-numbers"];

export const dataKeys = {
  dataClasses: z.record(text, text).default({}).describe("Your own data classes: a name and an RE2 pattern each."),
};
