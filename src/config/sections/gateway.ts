import * as z from "zod";

export const gatewayKeys = {
  gateway: z
    .strictObject({
      approveInClient: z
        .boolean()
        .optional()
        .describe("Trusts the MCP client to put a question to its user, and never to its model."),
    })
    .optional(),
};
