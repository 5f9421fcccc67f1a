// The credentials among what a server is started with.
import { RemitError } from "../../../formats/errors.ts";
import { isCredential, protectCredentials } from "../../../runtime/credentials.ts";
import type { Launch } from "./launch.ts";

type Named = [name: string, value: string];

/** The name and value in `--token=x`, `TOKEN=x` or `Authorization: x`; else the word, under the option before it. */
export function namedArgument(word: string, before = ""): Named {
  const [, name, value] = /^([\w-]+)(?:=|: )(.*)$/s.exec(word) ?? [];
  return name && value ? [name, value] : [before.startsWith("-") && !word.startsWith("-") ? before : "", word];
}

/** What cannot be left out without changing what is started. */
function inlineValues(launch: Launch): Named[] {
  if ("command" in launch) return launch.args.map((word, at) => namedArgument(word, launch.args[at - 1]));
  return [["password", decodeURIComponent(launch.url.password)], ...launch.url.searchParams];
}

const secretsOf = (values: Named[]) => values.filter(([name, value]) => value !== "" && isCredential(name, value));
const entriesOf = (launch: Launch) => Object.entries("command" in launch ? launch.env : launch.headers);

/** Names the credentials. From here on their values are masked wherever a server echoes them. */
export function credentialsIn(launch: Launch): string[] {
  const secrets = secretsOf([...entriesOf(launch), ...inlineValues(launch)]);
  for (const [name, value] of secrets) protectCredentials({ [name]: value });
  return secrets.map(([name]) => name);
}

export function withoutCredentials(launch: Launch): Launch {
  if (secretsOf(inlineValues(launch)).length > 0) {
    const where = "command" in launch ? "args hold" : "url holds";
    throw new RemitError("FORBIDDEN", `its ${where} a credential, and it is not in credentialAudience`);
  }
  const kept = Object.fromEntries(entriesOf(launch).filter((entry) => secretsOf([entry]).length === 0));
  return "command" in launch ? { ...launch, env: kept } : { ...launch, headers: kept };
}
