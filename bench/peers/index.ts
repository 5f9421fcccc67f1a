// The peers are installed here, in a package of their own, so that Remit's own install stays quick.
import { join } from "node:path";

export { PolicyEngine } from "@microsoft/agent-governance-sdk";

export const CC_SAFETY_NET = join(import.meta.dirname, "node_modules/.bin/cc-safety-net");
