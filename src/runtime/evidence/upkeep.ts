// The work that a config asks for on a schedule: publishing tree heads, and erasing old payloads. Whichever process
// has the config open when a task is due does it, so a short-lived one only reads a setting.
import { resolve } from "node:path";
import { expandHome } from "../../config/home.ts";
import type { Policy } from "../../config/policy.ts";
import { durationMs } from "../../formats/duration.ts";
import { messageOf } from "../../formats/errors.ts";
import { readSetting, SET_SETTING } from "../../store/migrations.ts";
import type { Core } from "../core.ts";

const HOUR_MS = 3_600_000;
/** How often a process looks, and how long a task that failed, or whose process died, waits for its next turn. */
const RETRY_MS = 60_000;
const RUNS_PER_TURN = 50;

interface Task {
  name: string;
  everyMs: number;
  /** `before` is what its last turn returned. Returns undefined to be due again at the next look. */
  run(before: string | undefined): Promise<string | undefined>;
}

export function placeOf({ document }: Policy): string | undefined {
  const to = document.evidence?.treeHeads?.to;
  return to === undefined || /^https?:\/\//i.test(to) ? to : resolve(document.workspace, expandHome(to));
}

function tasksOf(core: Core, policy: Policy): Task[] {
  const { treeHeads, retention } = policy.document.evidence ?? {};
  const to = placeOf(policy);
  const tasks: Task[] = [];
  if (retention !== undefined) {
    const whose =
      typeof core.config === "string"
        ? core.config
        : `${policy.document.workspace} ${policy.contract.authority.subject}`;
    tasks.push({
      name: `retention ${retention} ${whose}`,
      everyMs: Math.min(HOUR_MS, durationMs(retention)),
      async run() {
        const { runs } = await (await import("./retention.ts")).eraseOld(core, { runsMax: RUNS_PER_TURN });
        return runs.length < RUNS_PER_TURN ? "" : undefined;
      },
    });
  }
  if (to !== undefined) {
    tasks.push({
      name: `tree heads ${to}`,
      everyMs: treeHeads?.every ? durationMs(treeHeads.every) : HOUR_MS,
      async run(before = "0") {
        if (String(await (await import("./log.ts")).sequence(core)) === before) return undefined;
        return String((await (await import("./publish.ts")).publishTreeHead(core, to)).size);
      },
    });
  }
  return tasks;
}

async function takeTurn({ store, now }: Core, { name, everyMs, run }: Task): Promise<void> {
  const key = `upkeep:${name}`;
  const seen = await readSetting(store, key);
  const { atMs = 0, waitMs = 0, result } = JSON.parse(seen ?? "{}");
  if (Math.abs(now() - atMs) < Math.min(waitMs, everyMs)) return;
  const note = (wait: number, last: unknown) => JSON.stringify({ atMs: now(), waitMs: wait, result: last });
  const isOurs = await store.transact([key], async (tx) => {
    if ((await readSetting(tx, key)) !== seen) return false;
    tx.write(SET_SETTING, key, note(RETRY_MS, result));
    return true;
  });
  if (!isOurs) return;
  const outcome = await run(result);
  const next = outcome === undefined ? note(0, result) : note(everyMs, outcome);
  await store.transact([key], async (tx) => tx.write(SET_SETTING, key, next));
}

/** Starts the schedule, which keeps no process alive. The function that it returns takes a last turn, and ends it. */
export function startUpkeep(core: Core): () => Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  let running = Promise.resolve();
  let ended: Promise<void> | undefined;
  const look = async () => {
    // A config that is broken is reported by every call, and asks for nothing meanwhile.
    const policy = await core.policy().catch(() => undefined);
    const tasks = policy ? tasksOf(core, policy) : [];
    for (const task of tasks) {
      await takeTurn(core, task).catch((error) => process.emitWarning(messageOf(error), "RemitWarning"));
    }
    if (!ended) later(Math.min(RETRY_MS, ...tasks.map(({ everyMs }) => everyMs / 2)));
  };
  const later = (delayMs: number) => {
    timer = setTimeout(() => {
      running = look();
    }, delayMs).unref();
  };
  // Not at once, so that a hook's answer comes first.
  later(250);
  return () => {
    clearTimeout(timer);
    ended ??= running.then(look);
    return ended;
  };
}
