// Remit's own file tools. Under a contract that admits only drafts, their changes are staged.
import { CEILING } from "../../config/effects.ts";
import type { Policy } from "../../config/policy.ts";
import type { JsonObject } from "../../formats/json.ts";
import type { ProvidedTool } from "../provided.ts";

const ceilingsOf = ({ contract }: Policy) => [
  CEILING[contract.authority.writePolicy],
  CEILING[contract.intent.riskClass],
];

/** Whether a policy admits drafts and nothing more. */
export const drafts = (policy: Policy): boolean => ceilingsOf(policy).includes("draft");

const path = { type: "string", minLength: 1, description: "From the workspace's root." };
const object = (properties: JsonObject, required: string[]) => ({
  type: "object",
  properties,
  required,
  additionalProperties: false,
});

const reading: Pick<ProvidedTool, "spec"> = { spec: () => ({ effect: "read", paths: ["path"] }) };
const changing: Pick<ProvidedTool, "spec" | "offered"> = {
  // Their answers hold only what the agent itself said.
  spec: (policy) => ({ effect: drafts(policy) ? "draft" : "reversible", paths: ["path"], output: "trusted" }),
  offered: (policy) => !ceilingsOf(policy).includes("read"),
};

const running =
  (name: "read" | "search" | "write" | "edit" | "remove"): ProvidedTool["run"] =>
  async (args, context) =>
    (await import("./file-tools.ts"))[name](args as never, context);

export const fileTools: ProvidedTool[] = [
  {
    name: "repository.read",
    description:
      "Read a text file, or list a folder. A long file comes in parts: the answer says where the next starts.",
    inputSchema: object(
      {
        path,
        offset: { type: "integer", minimum: 1, description: "The first line. Default: 1." },
        limit: { type: "integer", minimum: 1, description: "How many lines. Default: 2000." },
      },
      ["path"],
    ),
    ...reading,
    run: running("read"),
  },
  {
    name: "repository.search",
    description:
      "Find the lines that hold a text, as path:line:text. Without a query, list the files. Skips what git ignores.",
    inputSchema: object(
      {
        query: { type: "string", minLength: 1, maxLength: 2000 },
        path: { ...path, description: "The folder or file to search. Default: the workspace." },
        glob: { type: "string", minLength: 1, maxLength: 500, description: "Only such files: *.ts, or src/**/*.ts." },
        regex: { type: "boolean", description: "The query is a regular expression (RE2)." },
        ignoreCase: { type: "boolean" },
        limit: { type: "integer", minimum: 1, maximum: 5000, description: "The most results. Default: 200." },
      },
      [],
    ),
    ...reading,
    run: running("search"),
  },
  {
    name: "repository.write",
    description: "Create a file, with any folders that it needs, or replace all of its text.",
    inputSchema: object({ path, content: { type: "string" } }, ["path", "content"]),
    ...changing,
    run: running("write"),
  },
  {
    name: "repository.edit",
    description: "Replace a passage of a text file. It must occur exactly once, unless replaceAll is set.",
    inputSchema: object(
      {
        path,
        oldText: { type: "string", minLength: 1, description: "The passage, exactly as it stands." },
        newText: { type: "string" },
        replaceAll: { type: "boolean" },
      },
      ["path", "oldText", "newText"],
    ),
    ...changing,
    run: running("edit"),
  },
  {
    name: "repository.delete",
    description: "Delete a file, a symbolic link or an empty folder.",
    inputSchema: object({ path }, ["path"]),
    ...changing,
    run: running("remove"),
  },
];
