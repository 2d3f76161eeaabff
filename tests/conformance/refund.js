// Calls the support desk's refund_order through the tasks extension, and confirms what it is asked.
// Usage: node refund.js URL API_KEY ORDER [TASK_ID]. With a task's id, it waits for that task and then repeats the call.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";

const [url, apikey, order_id, taskId] = process.argv.slice(2);
const tasks = new TasksClientExtension();
const options = { capabilities: { elicitation: {} }, versionNegotiation: { mode: "auto" }, extensions: [tasks] };
const client = new Client({ name: "Desk agent", version: "1" }, options);
const seen = { questions: [] };

function confirm({ params }) {
  seen.questions.push(params.message);
  return { action: "accept", content: {} };
}

client.setRequestHandler("elicitation/create", confirm);
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { apikey } } }));
await client.listTools(); // From here on, it checks each result against its tool's output schema.
if (taskId) seen.ended = await tasks.waitFor(taskId, { pollIntervalMs: 100 });
seen.outcome = await tasks.callTool({ name: "refund_order", arguments: { order_id } });
await client.close();
console.log(JSON.stringify(seen));
