import { nearest, quote } from "../formats/text.ts";
import { SUMMARIES } from "./catalogue.ts";
import { type Command, usageError } from "./command.ts";

/** Each command is a file of its own in the built package, so that running one loads no other. */
export async function loadCommand(name: string): Promise<Command> {
  if (SUMMARIES.has(name)) return (await import(new URL(`commands/${name}.js`, import.meta.url).href)).default;
  const meant = nearest(name, [...SUMMARIES.keys()]);
  throw usageError(
    `there is no command ${quote(name)}`,
    meant ? `did you mean \`remit ${meant}\`?` : "`remit --help` lists them",
  );
}
