export const brokerTables: string[] = [];
