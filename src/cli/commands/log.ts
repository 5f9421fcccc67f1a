import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { visible } from "../../formats/text.ts";
import { toBase64 } from "../../ledger/bytes.ts";
import { publishTreeHead } from "../../runtime/evidence/publish.ts";
import { consistencyProof, inclusionProof, signTreeHead } from "../../runtime/evidence/tree-heads.ts";
import { placeOf } from "../../runtime/evidence/upkeep.ts";
import { command, usageError } from "../command.ts";
import { print, printJson } from "../output.ts";

export default command({
  usage: ["", "publish [FILE | URL]", "proof JTI", "check FILE"],
  args: [0, 2],
  details: [
    "Alone, it prints the signed tree head. Keep it where whoever runs this store cannot change it.",
    "publish  appends it to a file, or POSTs it. Default: the config's evidence.treeHeads.to",
    "proof    prints the proof that one receipt is in the log",
    "check    prints the proof that the log extends the tree heads in FILE, or exits 1 if it does not",
  ].join("\n"),
  async run({ args: [action, given], options, open }) {
    const { core } = await open(action === "publish" && !given ? "config" : undefined);
    if ((action === "proof" || action === "check") && given) {
      const proof = await (action === "proof"
        ? inclusionProof(core, given)
        : consistencyProof(core, readFileSync(given, "utf8")));
      return options.json ? printJson({ proof }) : print(proof.trimEnd());
    }
    if (action !== undefined && action !== "publish") {
      throw usageError("usage: remit log, or remit log publish [FILE | URL], proof JTI or check FILE");
    }
    const policy = await core.policy();
    const to = given === undefined ? policy && placeOf(policy) : /^https?:\/\//i.test(given) ? given : resolve(given);
    if (action && !to)
      throw usageError("name a file or a URL to publish to", "or set evidence.treeHeads.to in remit.yaml");
    const { origin, size, root, text } = await (to ? publishTreeHead(core, to) : signTreeHead(core));
    if (options.json) printJson({ origin, size, root: toBase64(root), text, publishedTo: to });
    else print(to ? visible(`Published the tree head of ${size} entries to ${to}.`) : text.trimEnd());
  },
});
