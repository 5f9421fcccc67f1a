export const agentKeys = {};
