// Runs a command for a run, in the sandbox that its policies give.
import type { Policy } from "../../config/policy.ts";
import { durationMs } from "../../formats/duration.ts";
import { type Ran, runConfined } from "../../tools/sandbox/confine.ts";
import { confinementOf } from "../../tools/sandbox/confinement.ts";
import { rootOf } from "../frame.ts";
import { currentPolicies } from "../proposal.ts";
import type { Seat } from "../seat.ts";
import { stagedFor } from "./folders.ts";

export interface CommandOptions {
  /** `draft`: in the staged copy. `work`: wherever the run's changes go. `check`: there too, but for the critic. */
  where: "draft" | "work" | "check";
  signal?: AbortSignal | undefined;
  timeoutMs?: number | undefined;
}

const TIMEOUT_MS = 600_000;
const TIMER_MAX_MS = 2 ** 31 - 1;

export async function runCommand(
  seat: Seat,
  command: string,
  { where, signal, timeoutMs }: CommandOptions,
): Promise<Ran & { timedOut?: true }> {
  const policies = (await currentPolicies(seat)) as [Policy, ...Policy[]];
  const { configPath } = rootOf(seat.lineage).doc;
  const staged = await stagedFor(seat, where);
  const limits = policies.map(({ document: { sandbox } }) =>
    sandbox?.timeout ? durationMs(sandbox.timeout) : TIMEOUT_MS,
  );
  const timeout = AbortSignal.timeout(Math.ceil(Math.min(timeoutMs ?? Math.min(...limits), TIMER_MAX_MS)));
  const confinement = confinementOf({ policies, home: seat.core.home, configPath, staged });
  const ran = await runConfined(confinement, command, {
    signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
  });
  return timeout.aborted ? { ...ran, timedOut: true } : ran;
}
