// zod tries `new Function` when a schema is made, which the page's policy forbids. So this comes before any schema.
import { config } from "zod";

config({ jitless: true });
