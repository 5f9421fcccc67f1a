import { visible } from "../../formats/text.ts";

/** Standard output is the protocol's, so all that is meant for a person goes to standard error, which clients log. */
export function log(text: string): void {
  process.stderr.write(`remit: ${visible(text)}\n`);
}
