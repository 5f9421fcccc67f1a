import * as z from "zod";
import { RemitError } from "../../../formats/errors.ts";
import { dateTime } from "../../../formats/strings.ts";
import { quote } from "../../../formats/text.ts";
import { readQuestion, readQuestions } from "../../../runtime/approvals/questions.ts";
import type { Approval } from "../../../runtime/approvals/queue.ts";
import { Recent } from "../../../runtime/recent.ts";
import { ROLES } from "../../../runtime/tokens.ts";
import { seesAll } from "../access.ts";
import { OVERSEERS, senderOf } from "../context.ts";
import { glimpse } from "../glimpse.ts";
import { approval, approvalId, approvalStatus, pageSize, runId, wholeNumber } from "../shapes.ts";
import { query } from "./define.ts";

export const listApprovals = query({
  description: "Questions. Open ones come oldest first, all others newest first. An agent or a user gets its own.",
  roles: ROLES,
  parameters: z.strictObject({ status: approvalStatus.default("open"), runId: runId.optional(), limit: pageSize(200) }),
  response: z.object({ approvals: z.array(approval) }),
  async answer({ node, bearer }, filter) {
    const { approvals } = node.remit;
    if (filter.runId !== undefined) await node.access.check(bearer, filter.runId);
    if (filter.runId !== undefined || seesAll(bearer)) return { approvals: await approvals.list(filter) };
    const { status, limit } = filter;
    const rows = await node.core.store.all<{ id: string }>(
      `SELECT id FROM approvals JOIN run_owners ON run_owners.line = approvals.line
        WHERE status = ? AND expires_ms > ? AND (starter = ? OR worker = ?)
        ORDER BY asked_ms ${status === "open" ? "ASC" : "DESC"} LIMIT ?`,
      ...[status, status === "open" ? node.core.now() : 0, senderOf(bearer), senderOf(bearer), limit],
    );
    const own: Approval[] = [];
    for (const { id } of rows) own.push(await approvals.get(id));
    return { approvals: own };
  },
});

const INBOX_MAX = 200;

const inboxEntry = z.object({
  id: approvalId,
  subject: z.string(),
  tool: z.string(),
  effect: z.string(),
  askedAt: dateTime,
  glimpse: z.string().describe("The start of its arguments."),
});

/** Arguments can be megabytes long and an inbox is read often, so each revision of a question is read once. */
const entries = new Recent<z.output<typeof inboxEntry>>(2 * INBOX_MAX);

export const getInbox = query({
  description: `The ${INBOX_MAX} oldest open questions, in brief.`,
  roles: OVERSEERS,
  parameters: z.strictObject({}),
  response: z.object({ questions: z.array(inboxEntry), more: z.boolean() }),
  async answer({ node: { core, remit } }) {
    const open = "status = 'open' AND expires_ms > ? ORDER BY asked_ms, seq LIMIT ?";
    const found = await readQuestions(core.store, open, core.now(), INBOX_MAX + 1);
    const read = async (id: string) => {
      const { subject, tool, effect, askedAt, args, acts } = await remit.approvals.get(id);
      const targets = acts.flatMap((act) => act.targets);
      return { id, subject, tool, effect, askedAt, glimpse: glimpse(args, targets) };
    };
    const questions = [];
    for (const { id, binding } of found.slice(0, INBOX_MAX)) {
      questions.push(entries.get(id + binding) ?? entries.set(id + binding, await read(id)));
    }
    return { questions, more: found.length > INBOX_MAX };
  },
});

export const getApproval = query({
  description: "One question. With `wait`, the answer comes as soon as a person has decided.",
  roles: ROLES,
  parameters: z.strictObject({
    approvalId,
    wait: wholeNumber(300).default(0).describe("The most seconds to wait while it is open."),
  }),
  response: approval,
  async answer({ node, bearer }, { approvalId, wait }, gone) {
    const question = await readQuestion(node.core.store, approvalId);
    if (!question || !(await node.access.sees(bearer, question.line))) {
      throw new RemitError("NOT_FOUND", `there is no approval ${quote(approvalId)}`);
    }
    return node.remit.approvals.wait(approvalId, { timeoutMs: wait * 1000, signal: gone() });
  },
});
