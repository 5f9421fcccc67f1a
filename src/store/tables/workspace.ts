export const workspaceTables: string[] = [];
