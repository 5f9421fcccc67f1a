export const workspaceKeys = {};
