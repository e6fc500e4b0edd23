// A scratch installation of Errand, with a model that does as its task says.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";

export const BINARY = process.env.ERRAND_BINARY;
export const run = promisify(execFile);

/** Serves `handler` on loopback. */
export async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  return { port, url: `http://127.0.0.1:${port}`, close: () => server.close().closeAllConnections() };
}

/** To `CALL {name, args}` it makes that call, and then repeats the result. Otherwise it greets. */
function reply(messages) {
  const text = ({ content }) =>
    Array.isArray(content) ? content.map((part) => part.text ?? "").join("") : content;
  const result = messages.find((message) => message.role === "tool");
  if (result) return { content: text(result) };
  const call = /CALL (.*)/.exec(text(messages.at(-1)))?.[1];
  if (!call) return { content: "Hello." };
  return {
    tool_calls: [{ index: 0, id: "call", type: "function", function: { name: "run_tool", arguments: call } }],
  };
}

export async function install() {
  const requests = [];
  const model = await listen(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(404).end();
    const { messages } = await json(request);
    requests.push(messages);
    const delta = reply(messages);
    const choices = [{ index: 0, delta, finish_reason: delta.tool_calls ? "tool_calls" : "stop" }];
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(`data: ${JSON.stringify({ choices })}\n\ndata: [DONE]\n\n`);
  });
  const user = realpathSync(mkdtempSync(`${tmpdir()}/errand-`));
  const [home, work] = [`${user}/home`, `${user}/work`];
  for (const folder of [home, work]) mkdirSync(folder);
  writeFileSync(
    `${home}/config.toml`,
    `server.listen = "127.0.0.1:0"
     providers.mock = { kind = "openai", base_url = "${model.url}/v1" }
     models = [{ name = "mock/scripted" }]\n`,
  );
  const options = {
    cwd: work,
    env: { PATH: process.env.PATH, HOME: user, ERRAND_HOME: home, ERRAND_DETECT_URLS: "" },
  };

  async function cli(...args) {
    const running = run(BINARY, args, options);
    running.child.stdin.end();
    return (await running).stdout;
  }

  return {
    work,
    options,
    requests,
    cli,
    /** Runs `errand mcp ARGS`, and returns the one server that it reports on. */
    mcp: async (...args) => JSON.parse(await cli("mcp", "--json", ...args)).servers[0],
    call: (name, args) => cli("ask", "--permissions", "allow_all", `CALL ${JSON.stringify({ name, args })}`),
    /** Runs `errand mcp login`, and plays the browser. */
    async login(name) {
      const login = spawn(BINARY, ["mcp", "login", name, "--no-open"], options);
      const [exited, said] = [once(login, "exit"), []];
      for await (const line of createInterface(login.stderr)) {
        said.push(line);
        if (line.startsWith("http://localhost:")) await fetch(line);
      }
      if ((await exited)[0] !== 0) throw new Error(said.join("\n"));
    },
    async remove() {
      await cli("stop");
      model.close();
      rmSync(user, { recursive: true });
    },
  };
}
