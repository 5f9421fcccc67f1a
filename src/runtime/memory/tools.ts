import type { ProvidedTool } from "../provided.ts";

export const memoryTools: ProvidedTool[] = [];
