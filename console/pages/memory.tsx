import { useState } from "preact/hooks";
import { visible } from "../../src/formats/text.ts";
import { type Answers, type Parameters, query, save, send } from "../api.ts";
import { linkTo, notify, useAction, useMayDecide, useQuery } from "../hooks.ts";
import { Ago, Await, Badge, Code, Dialog, Empty, Heading, Problem } from "../parts/common.tsx";
import { Icon } from "../parts/icon.tsx";
import { editableJson, Text } from "../parts/text.tsx";
import { fieldsOf } from "./evidence.tsx";

const DONE = { confirm: "Confirmed", correct: "Corrected", delete: "Deleted" };

function Entry({ memory }: { memory: Answers["listMemory"]["memories"][number] }) {
  const { id, scope, type, text, trusted, confirmedBy, runId, updatedAt } = memory;
  const [asking, setAsking] = useState<"correct" | "delete">();
  const { error, run } = useAction();
  const change = async (kind: keyof typeof DONE, corrected?: string) => {
    await send("ChangeMemory", { memoryId: id, change: kind, text: corrected });
    notify(`${DONE[kind]} the memory`);
  };
  const close = () => setAsking(undefined);
  return (
    <li class="card">
      <p class="remembered">
        <Text value={text} />
      </p>
      <div class="row">
        <p class="facts">
          <Badge tone={trusted ? "good" : "warn"}>
            <Text value={confirmedBy ? `Confirmed by ${confirmedBy}` : trusted ? "Trusted" : "From an exposed run"} />
          </Badge>
          <Code value={scope} /> {type} ·<Ago at={updatedAt} /> ·<a href={linkTo("runs", runId)}>Its run</a>
        </p>
        {useMayDecide() && (
          <div class="buttons">
            {!trusted && (
              <button type="button" onClick={() => run(() => change("confirm"))}>
                Confirm
              </button>
            )}
            <button type="button" onClick={() => setAsking("correct")}>
              Correct
            </button>
            <button type="button" class="danger" onClick={() => setAsking("delete")}>
              Delete
            </button>
          </div>
        )}
      </div>
      <Problem error={error} />
      {asking === "correct" && (
        <Dialog
          title="Correct the memory"
          confirm="Save"
          onClose={close}
          onConfirm={(fields) => change("correct", String(fields.get("text")))}
        >
          <label>
            What you save counts as your own words, and is trusted.
            <textarea name="text" rows={6} required defaultValue={visible(text)} />
          </label>
        </Dialog>
      )}
      {asking === "delete" && (
        <Dialog title="Delete the memory?" confirm="Delete" danger onClose={close} onConfirm={() => change("delete")}>
          <p>No later run will recall it. Runs that did keep its text among their payloads, until those are erased.</p>
        </Dialog>
      )}
    </li>
  );
}

export function MemoryPage() {
  const [filter, setFilter] = useState<Parameters>({});
  const loaded = useQuery("listMemory", filter);
  const { busy, error, run } = useAction();
  const download = async () => {
    const { memories } = await query("listMemory", { ...filter, all: true });
    save("remit-memory.json", new Blob([editableJson(memories)], { type: "application/json" }));
  };
  return (
    <>
      <Heading title="Memory" about="What agents carry from one run to the next.">
        <form class="buttons" onSubmit={(event) => setFilter(fieldsOf(event))}>
          <input type="search" name="query" aria-label="Search memory" placeholder="Search" maxLength={200} />
          <button type="button" aria-disabled={busy} onClick={() => run(download)}>
            <Icon name="download" /> Export
          </button>
        </form>
      </Heading>
      <Problem error={error} />
      <Await loaded={loaded}>
        {({ memories }) =>
          memories.length === 0 ? (
            <Empty icon="memory" title={filter.query ? "No memory matches" : "Nothing is remembered"}>
              An agent can remember only within the <code>memoryScopes</code> of its contract.
            </Empty>
          ) : (
            <ul class="memories">
              {memories.map((memory) => (
                <Entry key={memory.id} memory={memory} />
              ))}
            </ul>
          )
        }
      </Await>
    </>
  );
}
