// Lists the tools with the TypeScript SDK 1.x, calls one, and prints its result or the client's refusal.
// Usage: node list_and_call.js TOOL URL...

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [name, ...urls] = process.argv.slice(2);
const seen = [];
for (const url of urls) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  const called = client.listTools().then(() => client.callTool({ name, arguments: {} }));
  seen.push(await called.then((result) => result.structuredContent, String));
  await client.close();
}
console.log(JSON.stringify(seen));
