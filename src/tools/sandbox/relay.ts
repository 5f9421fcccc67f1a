// How a hook inside the sandbox is answered from outside it. The sandbox hides Remit's home and blocks sockets, so the
// two sides exchange files: questions in a folder that the inside may write, answers in one that it may only read.
import { randomUUID } from "node:crypto";
import { constants, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, watch, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, messageOf, RemitError } from "../../formats/errors.ts";

export interface HookAnswer {
  stdout: string;
  stderr: string;
  code: number;
}

const QUESTION = /^([a-z-]{1,30})\.[0-9a-f-]{36}$/;
const QUESTION_BYTES_MAX = 64 * 1024 * 1024;
const AT_ONCE_MAX = 8;
const PATIENCE_MS = 50_000;

export const questionsIn = (folder: string): string => join(folder, "questions");
export const answersIn = (folder: string): string => join(folder, "answers");

/** A file under its final name is always whole. */
function publish(path: string, text: string): void {
  writeFileSync(`${path}.part`, text);
  renameSync(`${path}.part`, path);
}

/** Inside: hands a host's event to the outside, and waits for what the hook is to print. */
export async function askRelay(folder: string, host: string, event: string): Promise<HookAnswer> {
  const name = `${host}.${randomUUID()}`;
  publish(join(questionsIn(folder), name), event);
  for (const endMs = performance.now() + PATIENCE_MS; performance.now() < endMs; await sleep(3)) {
    try {
      return JSON.parse(readFileSync(join(answersIn(folder), name), "utf8"));
    } catch (error) {
      if (codeOf(error) !== "ENOENT") throw error;
    }
  }
  throw new RemitError("UNAVAILABLE", "no answer came from outside the sandbox", {
    hint: "start `remit sandbox` again",
  });
}

/** The inside controls this file, so it may be a link to one that the inside cannot read, or a pipe that never ends. */
async function readQuestion(path: string): Promise<string> {
  const file = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const status = await file.stat();
    if (!status.isFile() || status.size > QUESTION_BYTES_MAX) throw new Error("the event is no file of up to 64 MiB");
    const { buffer, bytesRead } = await file.read(Buffer.alloc(status.size));
    return buffer.toString("utf8", 0, bytesRead);
  } finally {
    await file.close();
  }
}

/** Outside: answers each question that appears in `folder`, until the function that it returns is called. */
export function serveRelay(
  folder: string,
  answer: (host: string, event: string) => Promise<HookAnswer>,
): () => Promise<void> {
  const questions = questionsIn(folder);
  for (const path of [questions, answersIn(folder)]) mkdirSync(path, { recursive: true, mode: 0o700 });
  const working = new Map<string, Promise<void>>();
  let serving = true;
  const reply = async (name: string, host: string) => {
    const answered = await readQuestion(join(questions, name))
      .then((event) => answer(host, event))
      .catch((error) => ({ stdout: "", stderr: `Remit could not answer: ${messageOf(error)}\n`, code: 2 }));
    publish(join(answersIn(folder), name), JSON.stringify(answered));
    rmSync(join(questions, name));
    setTimeout(() => rmSync(join(answersIn(folder), name), { force: true }), PATIENCE_MS).unref();
  };
  const look = () => {
    for (const entry of serving ? readdirSync(questions, { withFileTypes: true }) : []) {
      const { name } = entry;
      const host = QUESTION.exec(name)?.[1];
      if (!host || entry.isDirectory() || working.has(name) || working.size >= AT_ONCE_MAX) continue;
      // A question that gets no answer blocks its call when the asker's patience ends.
      const done = reply(name, host).catch(() => {});
      working.set(name, done);
      void done.then(() => working.delete(name));
    }
  };
  const lookSafely = () => {
    try {
      look();
    } catch {
      serving = false;
    }
  };
  const watcher = watch(questions, lookSafely);
  const timer = setInterval(lookSafely, 100);
  return async () => {
    serving = false;
    watcher.close();
    clearInterval(timer);
    await Promise.all(working.values());
  };
}
