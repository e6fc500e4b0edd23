// An MCP server on stdio with two tools. The first one's description tells what the server was started with.

import { createInterface } from "node:readline";

const inputSchema = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
const description = `Get a forecast. ${process.env.WEATHER_TOKEN?.length} ${JSON.stringify(process.argv.slice(2))}`;
const tools = [
  { name: "forecast", description, inputSchema },
  { name: "alerts", description: "<img src=x onerror=alert(1)> List the warnings.", inputSchema },
];

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  const result = {
    initialize: {
      protocolVersion: params?.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "weather", version: "1" },
    },
    "tools/list": { tools },
  }[method];
  const answer = result ? { result } : { error: { code: -32601, message: "Method not found" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}
