import { ProposeAction, ReportOutcome, ReportUsage, ResolveAction } from "./calls.ts";
import type { CommandDefinition } from "./define.ts";
import { ChangeMemory } from "./memory.ts";
import { ApproveAction, RejectAction } from "./questions.ts";
import { CompleteRun, RecordUserInput, StartRun, TerminateRun } from "./runs.ts";

export const COMMANDS: ReadonlyMap<string, CommandDefinition> = new Map(
  Object.entries({
    StartRun,
    RecordUserInput,
    ProposeAction,
    ReportOutcome,
    ReportUsage,
    ApproveAction,
    RejectAction,
    ResolveAction,
    CompleteRun,
    TerminateRun,
    ChangeMemory,
  }),
);
