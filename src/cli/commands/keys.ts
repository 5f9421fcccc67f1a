import { nearest, quote } from "../../formats/text.ts";
import * as keys from "../../runtime/evidence/keys.ts";
import { readKeyText, signerOf } from "../../runtime/signing-key.ts";
import { command, type Invocation, usageError } from "../command.ts";
import { print, printJson, printTable } from "../output.ts";

const OPTIONS = {
  format: { value: "FORMAT", help: "For export: pem (the root; the default), jwks, did or vkey" },
  did: { value: "DID", help: "The did:web name of a DID document. Default: the config's evidence.issuer" },
  root: { value: "FILE", help: "The root's private key, if it is kept offline" },
  out: { value: "FILE", help: "The new key file" },
  name: { value: "NAME", help: "The node that a key is for" },
  to: { value: "FILE", help: "Rotate to this key from `remit keys certify`" },
  since: { value: "DATE", help: "Revoke what the key signed from this time on. Default: now" },
  kid: { value: "KID", help: "The key to revoke, if its id begins with a dash" },
} as const;

type Given = Invocation<typeof OPTIONS>;

function outOf({ options }: Given): string {
  if (options.out) return options.out;
  throw usageError("name the file to write with --out FILE");
}

const tell = ({ options }: Given, result: object, text: string) => (options.json ? printJson(result) : print(text));

async function exportKeys({ options, open }: Given): Promise<void> {
  const format = options.format?.toLowerCase() ?? (options.did ? "did" : options.json ? "jwks" : "pem");
  if (!["pem", "jwks", "did", "vkey"].includes(format)) throw usageError("--format is pem, jwks, did or vkey");
  const { core } = await open(format === "did" && !options.did ? "config" : undefined);
  const { pem, jwks, verifierKeys } = await keys.publicKeys(core);
  if (format === "jwks") return printJson(jwks);
  if (format !== "did") return print(format === "pem" ? pem.trimEnd() : verifierKeys.join("\n"));
  const did = options.did ?? (await core.policy())?.document.evidence?.issuer;
  if (!did?.startsWith("did:web:")) throw usageError("name the document's DID, as in --did did:web:example.com");
  printJson(await keys.didDocument(core, did));
}

/** Each action, with the options that it takes. */
const ACTIONS: Record<string, [options: string[], run: (given: Given) => Promise<void>]> = {
  export: [["format", "did"], exportKeys],
  list: [
    [],
    async ({ options, open }) => {
      const { list } = await keys.publicKeys((await open()).core);
      if (options.json) return printJson(list);
      printTable([
        ["KEY", "STATUS", "CERTIFIED", "NAME"],
        ...list.map(({ kid, status, signs, revokedFrom, certifiedAt = "", name = "" }) => {
          const more = revokedFrom === undefined ? (signs ? ", signs" : "") : ` from entry ${revokedFrom}`;
          return [kid, status + more, certifiedAt, name];
        }),
      ]);
    },
  ],
  rotate: [
    ["root", "to"],
    async (given) => {
      const rotated = await keys.rotateKey((await given.open()).core, given.options);
      tell(given, rotated, `The key ${rotated.kid} signs from now on. Auditors keep the root that they have pinned.`);
    },
  ],
  revoke: [
    ["root", "since", "kid"],
    async (given) => {
      const kid = given.args[1] ?? given.options.kid;
      if (!kid) throw usageError("name the key to revoke", "`remit keys list` shows them");
      const revoked = await keys.revokeKey((await given.open()).core, kid, given.options);
      const next = "Give auditors the output of `remit keys export --format jwks`, which carries the revocation.";
      tell(given, revoked, `Revoked ${kid} from entry ${revoked.revokedFrom} of the log on.\n${next}`);
    },
  ],
  offline: [
    ["out"],
    async (given) => {
      const out = outOf(given);
      const moved = await keys.moveRootOffline((await given.open()).core, out);
      tell(
        given,
        moved,
        `The root is now only in ${out}: keep it safe, and name it with --root. The key ${moved.kid} signs.`,
      );
    },
  ],
  create: [
    ["out"],
    async (given) => {
      const created = keys.createRootKey(outOf(given));
      tell(given, created, created.pem.trimEnd());
    },
  ],
  certify: [
    ["root", "out", "name"],
    async (given) => {
      const { root, name } = given.options;
      const out = outOf(given);
      const made = root
        ? keys.certifyNewKey(signerOf(readKeyText(root)), out, name)
        : await keys.certifyKey((await given.open()).core, out, { name });
      tell(
        given,
        made,
        `Wrote the key ${made.did} and its certificate to ${out}.\nName that file in REMIT_SIGNING_KEY, or in \`remit keys rotate --to\`.`,
      );
    },
  ],
};

export default command({
  usage: [
    "export [--format pem|jwks|did|vkey]",
    "list",
    "rotate [--root FILE | --to FILE]",
    "revoke KID [--since DATE] [--root FILE]",
    "offline --out FILE",
    "create --out FILE",
    "certify --out FILE [--root FILE] [--name NAME]",
  ],
  args: [0, 2],
  options: OPTIONS,
  details: [
    "offline moves the root's private key out of Remit's home. create makes a root for PostgreSQL, and prints its public key.",
    "certify makes a key for a node; with --root it needs no store.",
  ].join("\n"),
  async run(given) {
    const [name = "list", more] = given.args;
    const [known, run] = (Object.hasOwn(ACTIONS, name) && ACTIONS[name]) || [];
    const meant = nearest(name, Object.keys(ACTIONS));
    if (!known || !run)
      throw usageError(
        `remit keys cannot ${quote(name)}`,
        meant ? `did you mean ${meant}?` : "`remit keys --help` says more",
      );
    const stray = Object.keys(OPTIONS).find((option) => option in given.options && !known.includes(option));
    if (stray) throw usageError(`remit keys ${name} takes no --${stray}`);
    if (more !== undefined && name !== "revoke") throw usageError(`remit keys ${name} takes no argument`);
    await run(given);
  },
});
