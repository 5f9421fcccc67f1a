export const logTables: string[] = [];
