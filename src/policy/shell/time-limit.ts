import { Script } from "node:vm";
import { codeOf } from "../../formats/errors.ts";
import { TooComplex } from "./values.ts";

const SLOT = "remit.timeLimited";
let caller: Script | undefined;

/**
 * Stops synchronous work that takes too long. No timer can, and a host that gives up on a busy hook runs the command.
 * Only a script can be given a limit, so one calls `work`.
 */
export function withinSeconds(seconds: number, work: () => void): void {
  caller ??= new Script(`globalThis[Symbol.for("${SLOT}")]()`);
  Reflect.set(globalThis, Symbol.for(SLOT), work);
  try {
    caller.runInThisContext({ timeout: seconds * 1000, displayErrors: false });
  } catch (error) {
    if (codeOf(error) !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    throw new TooComplex(`judging it takes more than ${seconds} s`);
  } finally {
    Reflect.deleteProperty(globalThis, Symbol.for(SLOT));
  }
}
