import * as z from "zod";
import { contractSchema } from "../../../formats/contract.ts";
import { dateTime } from "../../../formats/strings.ts";
import { rootOf } from "../../../runtime/frame.ts";
import type { RunSummary } from "../../../runtime/run-list.ts";
import { ROLES } from "../../../runtime/tokens.ts";
import { OWN_LINES, seesAll } from "../access.ts";
import { OVERSEERS, senderOf } from "../context.ts";
import { anyObject, callId, flag, name, pageSize, runId, runSummary } from "../shapes.ts";
import { query } from "./define.ts";

export const listRuns = query({
  description: "Runs, newest first. An agent or a user gets its own.",
  roles: ROLES,
  parameters: z.strictObject({
    open: flag.optional().describe("Only runs that have not ended."),
    subject: name().optional(),
    before: runId.optional().describe("Only runs that started before this one, for paging."),
    limit: pageSize(50),
  }),
  response: z.object({ runs: z.array(runSummary) }),
  async answer({ node, bearer }, filter) {
    if (seesAll(bearer)) return { runs: await node.remit.runs(filter) };
    const { open, subject, before, limit } = filter;
    if (before !== undefined) await node.access.check(bearer, before);
    const tests = [
      OWN_LINES,
      open && "sealed = 0",
      subject && "subject = ?",
      before && "(started_ms, id) < (SELECT started_ms, id FROM runs WHERE id = ?)",
    ];
    const rows = await node.core.store.all<{ id: string }>(
      `SELECT id FROM runs WHERE ${tests.filter(Boolean).join(" AND ")} ORDER BY started_ms DESC, id DESC LIMIT ?`,
      ...[senderOf(bearer), senderOf(bearer), subject, before, limit].filter((value) => value !== undefined),
    );
    const runs: RunSummary[] = [];
    for (const { id } of rows) runs.push(await (await node.access.read(bearer, id)).summary());
    return { runs };
  },
});

const unknownCall = z.looseObject({ runId, callId, tool: z.string(), args: anyObject.optional(), startedAt: dateTime });

export const getRun = query({
  description: "One run: its state and spend, its labels, and its MiRuntime contract.",
  roles: ROLES,
  parameters: z.strictObject({ runId }),
  response: z.object({
    run: runSummary,
    contract: contractSchema,
    privateTo: z.array(z.array(z.string())).describe("For each private read, who may be sent what the run knows."),
    paused: z.boolean(),
    startedBy: z.string().optional().describe("The role and name of the sender that started it."),
    runsThatDay: z.int().optional().describe("How many runs that sender had started that day, with this one."),
  }),
  async answer({ node, bearer }, { runId }) {
    const run = await node.access.read(bearer, runId);
    const [summary, contract] = [await run.summary(), await run.contract()];
    const { starter, nth } = (await node.access.owners(runId)) ?? {};
    const { frame, lineage } = run.seat;
    return {
      run: summary,
      contract,
      privateTo: rootOf(lineage).doc.labels?.privateTo ?? [],
      paused: frame.doc.paused === true,
      startedBy: starter,
      runsThatDay: nth,
    };
  },
});

export const listUnknownCalls = query({
  description: "Calls that wait for ResolveAction: those cut off, and effects with no report after five minutes.",
  roles: OVERSEERS,
  parameters: z.strictObject({ runId: runId.optional(), limit: pageSize(100) }),
  response: z.object({ calls: z.array(unknownCall) }),
  answer: async ({ node }, filter) => ({ calls: await node.remit.unknownCalls(filter) }),
});
