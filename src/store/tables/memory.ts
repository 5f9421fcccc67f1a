export const memoryTables: string[] = [];
