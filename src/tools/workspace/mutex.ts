import type { DatabaseSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";
import { RemitError } from "../../formats/errors.ts";
import { tryLock } from "../../store/file-lock.ts";

const WAIT_MS_MAX = 10 * 60_000;
const queues = new Map<string, Promise<unknown>>();

async function acquire(path: string): Promise<DatabaseSync> {
  for (let waitedMs = 0; waitedMs < WAIT_MS_MAX; ) {
    const lock = tryLock(path);
    if (lock) return lock;
    const pauseMs = Math.min(50, 1 + waitedMs / 4) * (0.5 + Math.random());
    await sleep(pauseMs);
    waitedMs += pauseMs;
  }
  throw new RemitError("UNAVAILABLE", `another process has held ${path} for ten minutes`);
}

/** Runs `work` while nothing else on this machine holds the file's lock. The system frees it if the process dies. */
export function exclusively<Result>(path: string, work: () => Result | Promise<Result>): Promise<Result> {
  const result = (queues.get(path) ?? Promise.resolve()).then(async () => {
    const lock = await acquire(path);
    try {
      return await work();
    } finally {
      lock.close();
    }
  });
  const leave = () => void (queues.get(path) === turn && queues.delete(path));
  const turn = result.then(leave, leave);
  queues.set(path, turn);
  return result;
}
