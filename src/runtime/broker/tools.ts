import type { ProvidedTool } from "../provided.ts";

export const brokerTools: ProvidedTool[] = [];
