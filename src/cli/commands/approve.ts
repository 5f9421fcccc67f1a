import type { Remit } from "../../runtime/remit.ts";
import type { Person } from "../../runtime/types.ts";
import { askAbout, Prompter, parseArguments, showAnswered, showApproval } from "../ask.ts";
import { BATCH_OPTION, chosenApprovals } from "../chosen-approvals.ts";
import { BY_OPTION, command, personAt, usageError } from "../command.ts";
import { oneLine, print, printJson } from "../output.ts";

async function walkQueue(remit: Remit, person: Person): Promise<void> {
  const queue = [...Map.groupBy(await remit.approvals.list(), (approval) => approval.batch).values()].flat();
  if (queue.length === 0) return print("Nothing waits for approval.");
  const prompter = new Prompter();
  try {
    for (const [index, { id }] of queue.entries()) {
      const approval = await remit.approvals.get(id);
      if (approval.status !== "open") continue;
      print(`\nQuestion ${index + 1} of ${queue.length}`);
      if ((await askAbout(remit, approval, person, prompter)) === "quit") return;
    }
  } finally {
    prompter.close();
  }
}

export default command({
  usage: ["", "ID... [--for-run]", "ID --args JSON", "--batch BATCH"],
  args: [0, Number.POSITIVE_INFINITY],
  options: {
    ...BY_OPTION,
    ...BATCH_OPTION,
    args: { value: "JSON", help: "Change these arguments first. The changed call is decided afresh" },
    "for-run": { help: "Also allow calls like this one for the rest of the run" },
  },
  details: "With no id, it walks through the queue and shows each action in full.",
  async run({ args: ids, options, open }) {
    const remit = await open();
    const person = personAt(options);
    const chosen = await chosenApprovals(remit, ids, options.batch);
    if (options.args !== undefined && chosen.length !== 1) throw usageError("--args changes one call: give one id");
    if (chosen.length === 0 && (options["for-run"] || options.json)) throw usageError("give the id of an approval");
    if (chosen.length === 0) return walkQueue(remit, person);
    const answered = [];
    for (const { id, args: asked, revision, scope } of chosen) {
      const args = options.args === undefined ? undefined : { ...asked, ...parseArguments(options.args) };
      const approval = await remit.approvals.approve(id, { ...person, args, revision, forRun: options["for-run"] });
      answered.push(approval);
      if (options.json) continue;
      showApproval(approval);
      showAnswered(approval);
      if (options["for-run"]) print(`Also allowed: ${oneLine(scope ?? "")}.`);
    }
    if (options.json) printJson(answered.length === 1 ? answered[0] : answered);
  },
});
