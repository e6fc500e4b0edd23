// Things to put in Errand's library.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Errand } from "./daemon";

export const MCP_SERVER = [process.execPath, join(import.meta.dirname, "mcp-server.mjs")];

/** The URL of an MCP server that refuses whoever has not signed in. */
export async function guardedServer() {
  const server = createServer((_, response) =>
    response.writeHead(401, { "WWW-Authenticate": "Bearer" }).end(),
  );
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`;
}

const COUNT_WORDS = JSON.stringify({
  description: "Count the words in a text.",
  parameters: {
    type: "object",
    properties: { text: { type: "string", description: "What to count" } },
    required: ["text"],
  },
  script: { command: ["python3", "main.py"] },
});
const MAIN = 'import json, sys\n\nprint(len(json.load(sys.stdin)["text"].split()))  # <b>bold</b>\n';

/** A script, a broken tool and a pack. */
export async function addTools(errand: Errand) {
  errand.write("../.errand/tools/script_count_words/tool.json", COUNT_WORDS);
  errand.write("../.errand/tools/script_count_words/main.py", MAIN);
  errand.write("../.errand/tools/api_tracker/tool.json", '{"description": "List issues."');
  errand.write("office/pack.json", '{"name": "office", "version": "1.0", "description": "For the office."}');
  errand.write("office/count/tool.json", COUNT_WORDS);
  errand.write("office/count/main.py", MAIN);
  await errand.cli("ext", "add", join(errand.work, "office"));
}

export const addSkill = (errand: Errand, name: string, description: string, body = "Do it well.") =>
  errand.api("PUT", `/v1/skills/${name}`, { text: `---\ndescription: ${description}\n---\n${body}\n` });
