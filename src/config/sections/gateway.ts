export const gatewayKeys = {};
