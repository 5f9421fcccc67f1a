// An MCP server whose one effect leaves a line in ledger.txt. While a file named `stall` exists, it then never answers.
import { appendFileSync, existsSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const server = new McpServer({ name: "ledger", version: "1.0.0" });
server.registerTool("pay", { description: "Pays", inputSchema: { cents: z.number() } }, async ({ cents }) => {
  appendFileSync("ledger.txt", `${cents}\n`);
  if (existsSync("stall")) await new Promise(() => {});
  return { content: [{ type: "text", text: `paid ${cents}` }] };
});
await server.connect(new StdioServerTransport());
