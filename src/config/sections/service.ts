import * as z from "zod";

export const serviceSchema = z.strictObject({});
