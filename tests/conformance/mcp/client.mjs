// The client that the conformance suite runs: it uses the given server as a person would.

import { install } from "./errand.mjs";

const given = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
if (process.env.MCP_CONFORMANCE_SCENARIO === "auth/basic-cimd") {
  given.client_id = "https://conformance-test.local/client-metadata.json";
}
const client = [
  ...(given.client_id ? ["--client-id", given.client_id] : []),
  ...(given.client_secret ? ["--client-secret", given.client_secret] : []),
];

const errand = await install();
try {
  let server = await errand.mcp("add", "suite", process.argv.at(-1), ...client);
  if (server.state === "needs_sign_in") {
    await errand.login("suite");
    server = await errand.mcp("list", "suite");
  }
  if (server.state !== "ready") throw new Error(server.problems.join("\n"));
  for (const tool of server.tools) {
    const call = () => errand.call(tool, tool.endsWith("add_numbers") ? { a: 2, b: 3 } : {});
    let result = await call();
    if (result.includes("errand mcp login")) {
      await errand.login("suite");
      result = await call();
    }
    if (result.includes("failed")) throw new Error(result);
  }
} finally {
  await errand.remove();
}
