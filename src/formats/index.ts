// `remit-runtime/formats`: the four formats as types and validators.
export { type Claims, claimsSchema } from "./claims.ts";
export { type CloudEvent, cloudEventSchema, commandSchema } from "./cloud-event.ts";
export { type Contract, contractSchema } from "./contract.ts";
export { canonicalJson } from "./json.ts";
export { type Message, messageSchema } from "./message.ts";
