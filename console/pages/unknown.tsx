// Calls that may or may not have taken effect.
import { useState } from "preact/hooks";
import { plural } from "../../src/formats/text.ts";
import type { UnknownCall } from "../../src/runtime/remit.ts";
import { send } from "../api.ts";
import { linkTo, notify, useMayDecide, useQuery } from "../hooks.ts";
import { Ago, Card, Code, Dialog } from "../parts/common.tsx";
import { Icon } from "../parts/icon.tsx";
import { Value } from "../parts/text.tsx";

const SHOWN_MAX = 10;

export function UnknownNotice() {
  const calls = useQuery("listUnknownCalls", { limit: SHOWN_MAX + 1 }, 10_000).value?.calls ?? [];
  if (!calls[0]) return null;
  return (
    <a class="callout warn" href={linkTo("runs", calls[0].runId)}>
      <Icon name="warn" />
      <span>
        {calls.length > SHOWN_MAX && "Over "}
        {plural(Math.min(calls.length, SHOWN_MAX), "unknown outcome")}
      </span>
    </a>
  );
}

const OUTCOMES = {
  done: ["It took effect", "The agent is told that the call is done, and it is not made again."],
  failed: ["It did not", "The call counts as failed, and what it had reserved is freed."],
  retry: ["Let it run again", "If the first attempt did take effect, it will have happened twice."],
} as const;

function Unknown({ call: { runId, callId, tool, args, startedAt } }: { call: UnknownCall }) {
  const [outcome, setOutcome] = useState<keyof typeof OUTCOMES>();
  const resolve = () => send("ResolveAction", { runId, callId, outcome }).then(() => notify(`Resolved ${tool}`));
  const mayDecide = useMayDecide();
  return (
    <li>
      <p>
        <Code value={tool} /> started <Ago at={startedAt} />. Find out from its provider whether it took effect.
      </p>
      {args && (
        <div class="panel">
          <Value value={args} />
        </div>
      )}
      <div class="buttons">
        {Object.entries(mayDecide ? OUTCOMES : {}).map(([name]) => (
          <button key={name} type="button" onClick={() => setOutcome(name as keyof typeof OUTCOMES)}>
            {OUTCOMES[name as keyof typeof OUTCOMES][0]}
          </button>
        ))}
      </div>
      {outcome && (
        <Dialog
          title={OUTCOMES[outcome][0]}
          confirm="Resolve"
          onConfirm={resolve}
          onClose={() => setOutcome(undefined)}
        >
          <p>{OUTCOMES[outcome][1]} Your name goes on the receipt.</p>
        </Dialog>
      )}
    </li>
  );
}

export function UnknownCalls({ runId }: { runId: string }) {
  const calls = useQuery("listUnknownCalls", { runId, limit: SHOWN_MAX + 1 }, 5000).value?.calls ?? [];
  if (calls.length === 0) return null;
  return (
    <Card title="Unknown outcomes">
      <ul class="unknown">
        {calls.slice(0, SHOWN_MAX).map((call) => (
          <Unknown key={call.callId} call={call} />
        ))}
      </ul>
      {calls.length > SHOWN_MAX && <p class="small">More follow as these are resolved.</p>}
    </Card>
  );
}
