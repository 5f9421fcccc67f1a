import * as z from "zod";
import { agentKeys } from "./sections/agent.ts";
import { partialContractSchema, type Terms } from "./sections/contract.ts";
import { dataKeys } from "./sections/data.ts";
import { evidenceKeys } from "./sections/evidence.ts";
import { gatewayKeys } from "./sections/gateway.ts";
import { policyKeys } from "./sections/policy.ts";
import { serversSchema } from "./sections/servers.ts";
import { serviceSchema } from "./sections/service.ts";
import { workspaceKeys } from "./sections/workspace.ts";

export const configSchema = z.strictObject({
  $schema: z.string().optional(),
  contract: partialContractSchema.optional(),
  servers: serversSchema.default({}),
  service: serviceSchema.prefault({}),
  ...policyKeys,
  ...dataKeys,
  ...workspaceKeys,
  ...evidenceKeys,
  ...gatewayKeys,
  ...agentKeys,
});

/** What remit.yaml may hold. */
export type ConfigInput = z.input<typeof configSchema>;

type Parsed = z.output<typeof configSchema>;

/** What a run is bound to, stored and exported. `servers` and `service` stay out of it, as they may hold credentials. */
export type PolicyDocument = Omit<Parsed, "$schema" | "contract" | "workspace" | "servers" | "service"> & {
  contract: Terms;
  /** An absolute path with no symlink in it. */
  workspace: string;
};

export interface Config extends Pick<Parsed, "servers" | "service"> {
  document: PolicyDocument;
}

/** The JSON Schema of remit.yaml, for editors. */
export function configJsonSchema(): object {
  const schema = z.toJSONSchema(z.union([configSchema, partialContractSchema]), { io: "input", target: "draft-7" });
  return { title: "remit.yaml", ...schema };
}
