// Calls a tool that asks and one that waits, with the TypeScript SDK. Usage: node wait.js 1|2 ASKING_URL WAITING_URL

import { loadSdk } from "./sdk.js";

const [major, ...urls] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport } = await loadSdk(major);
const elicit = major === "1" ? (await import("@modelcontextprotocol/sdk/types.js")).ElicitRequestSchema : "elicitation/create";

const seen = [];
for (const url of urls) {
  const negotiation = major === "2" ? { versionNegotiation: { mode: "auto" } } : {};
  const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} }, ...negotiation });
  client.setRequestHandler(elicit, async () => ({ action: "accept", content: { n: 7 } }));
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  await client.listTools(); // From here on, it checks each result against its tool's output schema.
  seen.push((await client.callTool({ name: "t", arguments: {} })).structuredContent);
  await client.close();
}
console.log(JSON.stringify(seen));
