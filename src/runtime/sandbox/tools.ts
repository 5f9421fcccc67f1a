import type { ProvidedTool } from "../provided.ts";

export const sandboxTools: ProvidedTool[] = [];
