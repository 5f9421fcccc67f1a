import { schemaNameOf } from "../../../runtime/evidence/events.ts";
import * as approvals from "./approvals.ts";
import type { QueryDefinition } from "./define.ts";
import * as files from "./files.ts";
import * as memory from "./memory.ts";
import * as records from "./records.ts";
import * as runs from "./runs.ts";
import * as service from "./service.ts";

const queries = { ...runs, ...approvals, ...files, ...records, ...service, ...memory };

/** By their names in a URL, such as `list-runs`. */
export const QUERIES: ReadonlyMap<string, QueryDefinition> = new Map(
  Object.entries(queries).map(([name, definition]) => [schemaNameOf(name), definition]),
);

/** For the console. */
export type Answers = { [Name in keyof typeof queries]: Awaited<ReturnType<(typeof queries)[Name]["answer"]>> };
