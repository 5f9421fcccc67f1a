import type { ProvidedTool } from "../provided.ts";

export const fileTools: ProvidedTool[] = [];
