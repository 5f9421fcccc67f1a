export const gatewayTables: string[] = [];
