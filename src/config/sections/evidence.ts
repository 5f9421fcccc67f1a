export const evidenceKeys = {};
