import { showAnswered } from "../ask.ts";
import { BATCH_OPTION, chosenApprovals } from "../chosen-approvals.ts";
import { BY_OPTION, command, personAt, usageError } from "../command.ts";
import { printJson } from "../output.ts";

export default command({
  usage: ["ID... [--reason TEXT]", "--batch BATCH"],
  args: [0, Number.POSITIVE_INFINITY],
  options: { ...BY_OPTION, ...BATCH_OPTION, reason: { value: "TEXT", help: "What the agent is told" } },
  async run({ args: ids, options, open }) {
    const remit = await open();
    const chosen = await chosenApprovals(remit, ids, options.batch);
    if (chosen.length === 0) throw usageError("give the id of an approval", "`remit approvals` lists them");
    const answered = [];
    for (const { id } of chosen)
      answered.push(await remit.approvals.reject(id, { ...personAt(options), reason: options.reason }));
    if (options.json) printJson(answered.length === 1 ? answered[0] : answered);
    else answered.forEach(showAnswered);
  },
});
