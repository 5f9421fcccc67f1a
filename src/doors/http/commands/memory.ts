import * as z from "zod";
import { RemitError } from "../../../formats/errors.ts";
import { DECIDERS } from "../context.ts";
import { name, runAnswer } from "../shapes.ts";
import { command, recallRun } from "./define.ts";

export const ChangeMemory = command({
  description: "Confirms a memory as it stands, corrects it with `text`, or deletes it.",
  roles: DECIDERS,
  data: z.strictObject({
    memoryId: name(),
    change: z.enum(["confirm", "correct", "delete"]),
    text: z.string().optional(),
  }),
  result: runAnswer,
  produces: ["MemoryChanged"],
  async run({ node: { remit }, person }, { memoryId, change, text }) {
    if ((change === "correct") !== (text !== undefined)) {
      throw new RemitError("INVALID_INPUT", "`text` goes with the change `correct`, and with no other");
    }
    if (change === "correct") await remit.memory.correct(memoryId, text ?? "", person);
    else await remit.memory[change](memoryId, person);
    return undefined;
  },
  recall: recallRun,
});
