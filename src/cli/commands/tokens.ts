import { durationMs } from "../../formats/duration.ts";
import { plural, quote } from "../../formats/text.ts";
import { createToken, listTokens, ROLES, type Role, revokeTokens } from "../../runtime/tokens.ts";
import { command, usageError } from "../command.ts";
import { oneLine, print, printJson, printTable } from "../output.ts";

export default command({
  usage: ["[list]", "create --name NAME --role ROLE [--expires DURATION]", "revoke ID|NAME"],
  args: [0, 2],
  options: {
    name: { value: "NAME", help: "Whose token it is. A person's name goes on the receipts of their answers" },
    role: { value: "ROLE", help: ROLES.join(", ") },
    expires: { value: "DURATION", help: "Its life, such as P30D or PT8H. Default: P90D" },
  },
  details: "A token is shown once, and only its hash is stored. Revoking holds at once, on every node.",
  async run({ args: [action = "list", target], options, open }) {
    const { name, role, expires, json } = options;
    if (action === "create" && target === undefined) {
      if (!name || !role) throw usageError("a token needs --name and --role", `the roles: ${ROLES.join(", ")}`);
      const lifeMs = expires === undefined ? undefined : durationMs(expires);
      if (Number.isNaN(lifeMs)) throw usageError("--expires takes an ISO 8601 duration", "write P30D for 30 days");
      const made = await createToken((await open()).core, { name, role: role as Role, lifeMs });
      const expiresAt = new Date(made.expiresMs).toISOString();
      if (json) return printJson({ token: made.token, id: made.id, name: made.name, role, expiresAt });
      console.error(`${made.id}: ${oneLine(name)}, ${role}, until ${expiresAt.slice(0, 10)}. It is shown only now.`);
      return print(made.token);
    }
    if (action === "revoke" && target !== undefined) {
      const revoked = await revokeTokens((await open()).core, target);
      return json ? printJson({ revoked }) : print(`Revoked ${plural(revoked.length, "token")}.`);
    }
    if (action !== "list" || target !== undefined) {
      const given = quote([action, target ?? []].flat().join(" "));
      throw usageError(`remit tokens cannot do ${given}`, "`remit tokens --help` says what it can");
    }
    const tokens = await listTokens((await open()).core);
    if (json) return printJson(tokens);
    if (tokens.length === 0) return print("No tokens yet. `remit tokens create --name NAME --role ROLE` makes one.");
    printTable([
      ["ID", "KIND", "NAME", "ROLE", "STATUS", "EXPIRES"],
      ...tokens.map((held) => [held.id, held.kind, held.name, held.role, held.status, held.expiresAt.slice(0, 16)]),
    ]);
  },
});
