// A server on the official SDK that speaks only the protocol of 2026. Its tool adds another.

import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const said = (text) => ({ content: [{ type: "text", text }] });

function server() {
  const server = new McpServer({ name: "modern", version: "1" }, { instructions: "Grow first." });
  server.registerTool("grow", {}, () => {
    server.registerTool("grown", {}, () => said("Tall"));
    return said("Growing");
  });
  return server;
}

serveStdio(server, { legacy: "reject" });
