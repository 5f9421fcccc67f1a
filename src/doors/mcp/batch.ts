// JSON-RPC batches, which the revision of 2025-03-26 allows. Each request in one is decided by itself.
import type { Channel } from "./exchange.ts";
import type { Session } from "./session.ts";
import { type Message, serialize } from "./wire/protocol.ts";
import type { Incoming } from "./wire/read.ts";

/** Calls `answer` once, with the answers as one array, or with nothing if there are none. */
export function receiveBatch(
  session: Session,
  batch: Incoming[],
  others: Channel | undefined,
  answer: (text: string | undefined) => void,
): void {
  const answers: string[] = [];
  let open = 1;
  const end = () => {
    if (--open === 0) answer(answers.length > 0 ? `[${answers.join(",")}]` : undefined);
  };
  const send = (message: Message) => {
    if (message.method !== undefined) return others?.send(message) ?? false;
    answers.push(serialize(message));
    end();
    return true;
  };
  for (const { message, fault } of batch) {
    if (fault) answers.push(serialize(fault));
    else if (session.receive(message, { send, end })) open++;
  }
  end();
}
