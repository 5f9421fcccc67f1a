import { readFileSync } from "node:fs";
import { plural, visible } from "../../formats/text.ts";
import { command, usageError } from "../command.ts";
import { print, printJson } from "../output.ts";
import { withProgress } from "../progress.ts";

export default command({
  usage: ["RUN --out DIR", "--from DATE --to DATE --out DIR"],
  args: [0, 1],
  options: {
    out: { value: "DIR", help: "A folder that is new or empty" },
    from: { value: "DATE", help: "The period's first day in UTC (2027-01-01), or a time with its zone" },
    to: { value: "DATE", help: "Its last day, or the time at which it ends. Default: now" },
    payloads: { help: "Add arguments, results and the user's words" },
    credentials: { help: "Add each receipt as a W3C Verifiable Credential" },
    "tree-head": { value: "FILE", multiple: true, help: "Prove that the log extends these tree heads" },
  },
  async run({ args: [runId], options, open }) {
    const { out, from, to, payloads, credentials } = options;
    if (!out) throw usageError("name the folder to write with --out DIR");
    if ((runId === undefined) === (from === undefined && to === undefined)) {
      throw usageError("name either a run, or a period with --from and --to", "`remit runs` lists the runs");
    }
    const treeHeads = options["tree-head"]?.map((path) => readFileSync(path, "utf8"));
    const { core } = await open();
    const { exportEvidence } = await import("../../runtime/evidence/export.ts");
    const exported = await withProgress("Exporting", (show) => {
      const onProgress = (receipts: number, total: number) => show(receipts, receipts / total);
      return exportEvidence(core, { out, runId, from, to, payloads, credentials, treeHeads, onProgress });
    });
    if (options.json) return printJson(exported);
    const whose = runId === undefined ? plural(exported.runs, "run") : `run ${runId}`;
    print(
      visible(
        `Exported ${plural(exported.receipts, "receipt")} of ${whose} to ${out}. Open report.html there to read it.`,
      ),
    );
    if (exported.related.length > 0)
      print(visible(`Not in it, with chains of their own: ${exported.related.join(", ")}.`));
    print(visible(`To check it: remit verify ${out} --key root.pem, with the key that \`remit keys export\` prints.`));
  },
});
