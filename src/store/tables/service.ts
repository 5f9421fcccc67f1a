export const serviceTables: string[] = [];
