import { plural, visible } from "../../formats/text.ts";
import { erase } from "../../runtime/evidence/erase.ts";
import { eraseOld } from "../../runtime/evidence/retention.ts";
import { BY_OPTION, command, personAt, usageError } from "../command.ts";
import { oneLine, print, printJson } from "../output.ts";

export default command({
  usage: ["RUN", "--older-than DURATION", "--expired"],
  args: [0, 1],
  options: {
    "older-than": {
      value: "DURATION",
      help: "Every sealed run in the store that has been quiet this long, such as P90D",
    },
    expired: { help: "The config's runs that are past its evidence.retention" },
    ...BY_OPTION,
  },
  details: [
    "Erases arguments, results and the user's words for good, in the run, its renewals and its children. Receipts stay,",
    "and still verify. A run that is open is ended first, and its changes can no longer be undone.",
    "Naming a run also deletes the memories that it proposed. Erasing by age leaves them.",
  ].join("\n"),
  async run({ args: [runId], options, open }) {
    const olderThan = options["older-than"];
    if ([runId, olderThan, options.expired].filter((given) => given !== undefined).length !== 1) {
      throw usageError("name one of: a run, --older-than DURATION, --expired", "`remit runs` lists the runs");
    }
    const { core } = await open(options.expired ? "config" : undefined);
    const person = personAt(options);
    const erased = await (runId === undefined ? eraseOld(core, { olderThan, person }) : erase(core, runId, person));
    if (options.json) return printJson(erased);
    const { runs, ended, hashesKeptBy } = erased;
    if (runs.length === 0) return print("No run is that old and still holds payloads.");
    if (ended.length > 0) print(visible(`Ended ${ended.join(", ")}.`));
    print(`Erased the payloads of ${plural(runs.length, "run")}: ${oneLine(runs.join(", "), 400)}. The receipts stay.`);
    if (hashesKeptBy.length === 0) return;
    print(
      `Salted hashes of targets stay until the runs that share them are erased too: ${oneLine(hashesKeptBy.join(", "), 400)}.`,
    );
  },
});
