import { useEffect, useState } from "preact/hooks";
import type { Answers } from "../api.ts";
import { type Loaded, linkTo, useEvent, useQuery } from "../hooks.ts";
import { Ago, Await, Empty, Status } from "../parts/common.tsx";
import { Text } from "../parts/text.tsx";
import { isShortcut, Question } from "./question.tsx";
import { UnknownNotice } from "./unknown.tsx";

type Brief = Answers["getInbox"]["questions"][number];

function Entry({ approval, current }: { approval: Brief; current: boolean }) {
  const { id, tool, glimpse, subject, effect, askedAt } = approval;
  return (
    <li>
      <a href={linkTo("inbox", id)} aria-current={current ? "true" : undefined}>
        <span class="row">
          <strong class="tool">
            <Text value={tool} />
          </strong>
          <Ago at={askedAt} />
        </span>
        <span class="glimpse">
          <Text value={glimpse || "No arguments"} />
        </span>
        <span class="row">
          <Text value={subject} />
          <Status of={effect} />
        </span>
      </a>
    </li>
  );
}

function Opened({ id, onAnswered }: { id: string; onAnswered(): void }) {
  const loaded = useQuery("getApproval", { approvalId: id });
  return <Await loaded={loaded}>{(approval) => <Question approval={approval} onAnswered={onAnswered} />}</Await>;
}

export function Inbox({ questions, id }: { questions: Loaded<Answers["getInbox"]>; id: string | undefined }) {
  const [answered, setAnswered] = useState<string[]>([]);
  const open = questions.value?.questions ?? [];
  // The question in view changes only when the person moves on, never because the list did.
  const [pinned, setPinned] = useState<string>();
  const first = open.find((approval) => !answered.includes(approval.id))?.id;
  useEffect(() => setPinned((held) => held ?? first), [first, pinned]);
  const shown = id || pinned;
  const place = open.findIndex((approval) => approval.id === shown);
  const go = (next: string | undefined) => location.replace(next ? linkTo("inbox", next) : linkTo("inbox"));

  useEvent<KeyboardEvent>("keydown", (event) => {
    const step = isShortcut(event, "j") ? 1 : isShortcut(event, "k") ? -1 : 0;
    const next = step === 0 ? undefined : open[Math.max(0, place + step)];
    if (next) go(next.id);
  });
  useEffect(() => void document.querySelector(".queue [aria-current]")?.scrollIntoView({ block: "nearest" }), [shown]);
  const moveOn = () => {
    const done = [...answered, shown ?? ""];
    setAnswered(done);
    setPinned(undefined);
    go([...open.slice(place + 1), ...open].find((approval) => !done.includes(approval.id))?.id);
  };

  return (
    <div class={`inbox${id ? " opened" : ""}${shown ? "" : " bare"}`}>
      <section class="queue" aria-label="Questions">
        <header>
          <h1>Inbox</h1>
          {open.length > 1 && (
            <p class="keys">
              <kbd>J</kbd> <kbd>K</kbd> to move
            </p>
          )}
        </header>
        <UnknownNotice />
        <Await loaded={questions}>
          {({ questions: approvals }) =>
            approvals.length === 0 ? (
              <Empty icon="check" title="Nothing waits for you">
                When an agent needs a person's word, its question appears here at once.
              </Empty>
            ) : (
              <ul>
                {approvals.map((approval) => (
                  <Entry key={approval.id} approval={approval} current={approval.id === shown} />
                ))}
              </ul>
            )
          }
        </Await>
      </section>
      {shown && (
        <div class="reading">
          <Opened key={shown} id={shown} onAnswered={moveOn} />
        </div>
      )}
    </div>
  );
}
