import { RemitError } from "../../formats/errors.ts";
import { parseJson } from "../../formats/json.ts";
import { quote } from "../../formats/text.ts";
import type { UnknownCall } from "../../runtime/remit.ts";
import { BY_OPTION, command, personAt, usageError } from "../command.ts";
import { argumentsLine, oneLine, print, printJson, printTable } from "../output.ts";

const OUTCOMES = {
  done: "took effect, and will not run again",
  failed: "had no effect; what it had reserved is free again",
  retry: "runs again when the agent next makes it",
} as const;

function list(calls: UnknownCall[]): void {
  if (calls.length === 0) {
    print("No call has an unknown outcome.");
    return;
  }
  printTable([
    ["CALL", "RUN", "STARTED", "TOOL", "ARGUMENTS"],
    ...calls.map(({ callId, runId, startedAt, tool, args }) => [
      callId,
      runId,
      startedAt,
      tool,
      args ? argumentsLine(args, 80) : "erased",
    ]),
  ]);
  print("\nFind out what happened, then run `remit resolve CALL` with --done, --failed or --retry.");
}

function valueFrom(text: string | undefined): unknown {
  try {
    return text === undefined ? undefined : parseJson(text);
  } catch {
    throw usageError("--value takes JSON", `as in '{"refundId": "re_1"}' or '"sent"'`);
  }
}

export default command({
  usage: ["", "CALL (--done [--value JSON] | --failed | --retry) [--run ID]"],
  args: [0, 1],
  options: {
    ...BY_OPTION,
    done: { help: "It took effect" },
    failed: { help: "It had no effect" },
    retry: { help: "It may run again" },
    value: { value: "JSON", help: "With --done, the result that the agent gets" },
    run: { value: "ID", help: "The call's run, if several have a call with this id" },
  },
  details: "With no call, it lists those whose outcome is unknown.",
  async run({ args: [callId], options, open }) {
    const remit = await open();
    if (!callId) return options.json ? printJson(await remit.unknownCalls()) : list(await remit.unknownCalls());
    const [outcome, ...more] = (["done", "failed", "retry"] as const).filter((name) => options[name]);
    if (!outcome || more.length > 0) throw usageError("say what happened with one of --done, --failed and --retry");
    const runIds = options.run
      ? [options.run]
      : (await remit.unknownCalls({ unreportedMs: 0 }))
          .filter((call) => call.callId === callId)
          .map((call) => call.runId);
    const [runId] = runIds;
    if (!runId)
      throw new RemitError("NOT_FOUND", `no call ${quote(callId)} has an unknown outcome`, {
        hint: "`remit resolve` lists them",
      });
    if (runIds.length > 1)
      throw usageError(`several runs have a call ${quote(callId)}`, `add --run with one of ${runIds.join(", ")}`);
    const receipt = await (await remit.run(runId)).resolve(callId, {
      ...personAt(options),
      outcome,
      value: valueFrom(options.value),
    });
    if (options.json) printJson({ runId, callId, outcome, receipt });
    else print(`Resolved: ${oneLine(callId)} ${OUTCOMES[outcome]}.`);
  },
});
