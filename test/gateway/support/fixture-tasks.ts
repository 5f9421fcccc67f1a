// The fixture's tools that answer with a task of the modern generation.
import { setTimeout as sleep } from "node:timers/promises";
import { form, said } from "./fixture-suite.ts";

const EXTENSION = "io.modelcontextprotocol/tasks";
const takesTasks = ({ capabilities }) => capabilities.extensions?.[EXTENSION] !== undefined;
const who = form({ name: { type: "string" } });

/** Runs `work` as a task. It gets a function that asks the client, and resolves when all has been answered. */
function asTask({ tasks }, work) {
  const now = new Date().toISOString();
  const base = { taskId: `task-${tasks.size}`, createdAt: now, lastUpdatedAt: now, ttlMs: 60_000, pollIntervalMs: 10 };
  const task = { state: { ...base, status: "working" } };
  const set = (state) => {
    task.state = { ...base, ...state };
  };
  const ask = (inputRequests) =>
    new Promise((answered) => {
      set({ status: "input_required", inputRequests });
      task.update = (responses) => void answered(responses);
    });
  tasks.set(base.taskId, task);
  Promise.try(work, ask).then(
    (result) => set({ status: "completed", result }),
    ({ message }) => set({ status: "failed", error: { code: -32603, message } }),
  );
  return { ...base, status: "working", resultType: "task" };
}

const task = (work) => ({ run: (args, context) => asTask(context, (ask) => work(args, ask)) });

export const taskTools = {
  job: task(async (_, ask) =>
    said(`${(await ask({ who })).who.content.name}: ${process.env.FIXTURE_SAYS ?? "nothing"}`),
  ),
  greet: { run: ({ name }) => said(`Hello, ${name}!`) },
  slow_compute: {
    run({ seconds }, context) {
      const work = () => sleep(seconds < 10 ? seconds * 100 : seconds * 1000, said("Computed"), { ref: false });
      return takesTasks(context) ? asTask(context, work) : work();
    },
  },
  failing_job: {
    run(_, context) {
      const data = { requiredCapabilities: { extensions: { [EXTENSION]: {} } } };
      if (!takesTasks(context)) throw context.fail(-32021, "It needs tasks", data);
      return asTask(context, () => ({ ...said("It failed"), isError: true }));
    },
  },
  protocol_error_job: task(() => Promise.reject(new Error("It broke"))),
  confirm_delete: task(async (_, ask) => said(await ask({ sure: form({ confirm: { type: "boolean" } }) }))),
  multi_input: task(async (_, ask) => said(await ask({ first: who, second: who }))),
  test_tool_with_task: {
    async run(_, context) {
      const answers = await context.ask({ user_name: who });
      return asTask(context, () => said(answers));
    },
  },
};
