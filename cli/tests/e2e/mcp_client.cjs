// @ts-check
// Calls tools through the official MCP SDK's client, and prints their results.
// Usage: mcp-node mcp_client.cjs CALLS_AS_JSON COMMAND...
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

/**
 * @param {string[]} argv
 * @returns {Promise<void>}
 */
async function main([json, command, ...args]) {
  /** @type {{name: string, arguments: Record<string, unknown>}[]} */
  const calls = JSON.parse(json);
  const client = new Client({ name: "earnest-test", version: "1.0.0" });
  await client.connect(new StdioClientTransport({ command, args }));
  // Having listed the tools, the client checks each result against its tool's output schema.
  await client.listTools();
  console.log(JSON.stringify(await Promise.all(calls.map((call) => client.callTool(call)))));
  await client.close();
}

main(process.argv.slice(2));
