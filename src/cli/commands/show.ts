import type { Contract } from "../../formats/contract.ts";
import { plural } from "../../formats/text.ts";
import { BUDGETS } from "../../policy/budgets.ts";
import type { CallInput } from "../../runtime/prepare.ts";
import { readPayload, readRecords, type StoredRecord } from "../../runtime/records.ts";
import type { RunSummary } from "../../runtime/run-list.ts";
import type { Reader } from "../../store/store.ts";
import { command, numberOption } from "../command.ts";
import { oneLine, paint, print, printJson, printTable } from "../output.ts";

function printHead(run: RunSummary, { intent, authority }: Contract): void {
  const spent = BUDGETS.filter(
    ({ spend, limit }) => spend === "toolCalls" || run.spent[spend] > 0 || limit in run.budgets,
  ).map(
    ({ spend, limit, unit }) =>
      `${+run.spent[spend].toFixed(4)}${limit in run.budgets ? ` of ${run.budgets[limit]}` : ""} ${unit}`,
  );
  if (run.spent.cents > 0) spent.push(`${run.spent.cents} cents paid`);
  const fields = {
    objective: run.objective,
    subject: `${run.subject}${run.principal ? ` for ${run.principal}` : ""}, through ${run.door}`,
    contract: `${intent.riskClass}, write policy ${authority.writePolicy}, tools: ${authority.allowedTools.join(", ") || "none"}`,
    started: run.startedAt,
    spent: spent.join(", "),
    labels: run.exposed ? "exposed to untrusted text" : "has read nothing untrusted",
    parent: run.parentId,
    continued: run.successorId && `in ${run.successorId}`,
    waiting: run.waiting > 0 ? `${plural(run.waiting, "question")}: run \`remit approve\`` : undefined,
  };
  print(`${paint("bold", run.id)}  ${run.state}`);
  for (const [name, text] of Object.entries(fields))
    if (text) print(`  ${paint("dim", name.padEnd(9))} ${oneLine(text, 200)}`);
}

async function timelineRow(reader: Reader, record: StoredRecord): Promise<string[]> {
  const { seq, atMs, type, decision, tool, data } = record;
  const args = tool ? (await readPayload<CallInput | null>(reader, record, "input"))?.args : undefined;
  const what = tool
    ? `${tool} ${args ? oneLine(JSON.stringify(args), 44) : ""}`
    : type.replace(/(?<=.)[A-Z]/g, " $&").toLowerCase();
  const codes = `${data.codes.join(" ")}${typeof data.by === "string" ? ` by ${data.by}` : ""}`;
  return [
    String(seq),
    new Date(atMs).toISOString().slice(11, 19),
    decision === "step_up" ? "ask" : decision,
    what,
    codes,
  ];
}

export default command({
  usage: "RUN [--last N]",
  args: [1, 1],
  options: { last: { value: "N", help: "How many of its latest receipts to list. Default: 30" } },
  details: "With --json it prints the run's MiRuntime contract.",
  async run({ args: [runId = ""], options, open }) {
    const remit = await open();
    const run = await remit.run(runId);
    const contract = await run.contract();
    if (options.json) return printJson(contract);
    const summary = await run.summary();
    const { store } = remit.core;
    const fromSeq = Math.max(0, summary.receipts - Math.floor(numberOption("last", options.last) ?? 30));
    const rows = await Array.fromAsync(readRecords(store, run.id, fromSeq), (record) => timelineRow(store, record));
    printHead(summary, contract);
    print(fromSeq > 0 ? `\n${plural(fromSeq, "earlier receipt")}; --last N lists more.` : "");
    printTable([["#", "UTC", "DECISION", "WHAT", "CODES"], ...rows]);
    const { artifacts, unresolvedUncertainty } = contract.evidence;
    for (const [title, items] of Object.entries({ Artifacts: artifacts, Uncertain: unresolvedUncertainty })) {
      if (items.length > 0) print(`\n${title}\n${items.map((item) => `  ${oneLine(item, 200)}`).join("\n")}`);
    }
  },
});
