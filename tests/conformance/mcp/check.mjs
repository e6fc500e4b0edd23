// Errand with the MCP project's own servers, clients and conformance suite.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { globSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { request as forward } from "node:http";
import { tmpdir } from "node:os";
import { resolve } from "node:path";
import { test } from "node:test";
import * as v2 from "@modelcontextprotocol/client";
import * as v2Stdio from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { BINARY, install, listen, run } from "./errand.mjs";

const bin = (name) => resolve("node_modules/.bin", name);

/** A test with an installation of its own. */
function check(name, body) {
  test(name, async (t) => {
    const errand = await install();
    try {
      await body(errand, t);
    } finally {
      await errand.remove();
    }
  });
}

async function useEverything(errand, server) {
  assert.deepEqual([server.state, server.problems], ["ready", []]);
  const cases = [
    ["echo", { message: "héllo" }, /Echo: héllo/],
    ["get-sum", { a: 2, b: 3 }, /is 5/],
    ["get-sum", { a: "two" }, /Invalid arguments/],
    ["get-structured-content", { location: "Chicago" }, /"temperature"/],
    ["get-resource-links", { count: 2 }, /\[link to the resource demo:/],
    ["get-resource-reference", { resourceType: "Blob", resourceId: 1 }, /This is a base64 blob/],
    ["gzip-file-as-resource", { data: "data:text/plain,abc", outputType: "resource" }, /saved as .*\.gzip/],
    ["trigger-long-running-operation", { duration: 0.2, steps: 2 }, /completed/],
    ["get-tiny-image", {}, /\[image, 20x20\]/],
  ];
  for (const [tool, args, expected] of cases) {
    assert.match(await errand.call(`mcp__all__${tool}`, args), expected);
  }
  const messages = errand.requests.at(-1);
  assert.match(messages[0].content, /<mcp>\n# Everything Server/);
  assert.match(JSON.stringify(messages.at(-1)), /data:image\/png;base64/);
}

check("server-everything over stdio", async (errand) => {
  await useEverything(errand, await errand.mcp("add", "all", "--", bin("mcp-server-everything")));
  assert.doesNotMatch(await errand.call("mcp__all__get-env", {}), /ERRAND_/);
});

check("server-everything over HTTP, across its restart", async (errand, t) => {
  const { port, url, close } = await listen();
  close();
  async function start() {
    const env = { PATH: process.env.PATH, PORT: port };
    const server = spawn(bin("mcp-server-everything"), ["streamableHttp"], {
      env,
      stdio: ["ignore", "ignore", "pipe"],
    });
    t.after(() => server.kill("SIGKILL"));
    await new Promise((ready) => server.stderr.on("data", (said) => said.includes("listening") && ready()));
    return server;
  }
  const first = await start();
  await useEverything(errand, await errand.mcp("add", "all", `${url}/mcp`));
  first.kill("SIGKILL");
  await once(first, "exit");
  await start();
  // It refuses a session that it does not know with 400, and not with the 404 that means "not run".
  assert.match(await errand.call("mcp__all__echo", { message: "lost" }), /lost its session/);
  assert.match(await errand.call("mcp__all__echo", { message: "again" }), /Echo: again/);
});

check("server-filesystem", async (errand) => {
  const server = await errand.mcp("add", "files", "--", bin("mcp-server-filesystem"), ".");
  assert.deepEqual([server.state, server.problems], ["ready", []]);
  const path = `${errand.work}/note.txt`;
  await errand.call("mcp__files__write_file", { path, content: "one\n" });
  await errand.call("mcp__files__edit_file", { path, edits: [{ oldText: "one", newText: "two" }] });
  assert.equal(readFileSync(path, "utf8"), "two\n");
  assert.match(await errand.call("mcp__files__read_text_file", { path }), /two/);
  assert.match(
    await errand.call("mcp__files__list_directory", { path: `${errand.work}/..` }),
    /Access denied/,
  );
});

check("a server that speaks only 2026-07-28", async (errand) => {
  assert.deepEqual((await errand.mcp("add", "new", "--", "node", resolve("modern.mjs"))).tools, [
    "mcp__new__grow",
  ]);
  assert.match(await errand.call("mcp__new__grow", {}), /Growing/);
  const deadline = Date.now() + 60_000;
  while ((await errand.mcp("list", "new")).tools.length < 2) assert(Date.now() < deadline);
  assert.match(await errand.call("mcp__new__grown", {}), /Tall/);
  assert.match(errand.requests.at(-1)[0].content, /Grow first/);
});

async function endpoint(errand) {
  return JSON.parse(await errand.cli("mcp", "serve", "--http")).mcpServers.errand;
}

const INFO = { name: "check", version: "1" };
const SDKS = {
  "SDK 1": [() => new Client(INFO), StdioClientTransport, StreamableHTTPClientTransport],
  "SDK 2 on 2026-07-28": [
    () => new v2.Client(INFO, { versionNegotiation: { mode: { pin: "2026-07-28" } } }),
    v2Stdio.StdioClientTransport,
    v2.StreamableHTTPClientTransport,
  ],
};

async function sendTasks(errand, client, transport) {
  await client.connect(transport);
  try {
    const { tools } = await client.listTools();
    assert.deepEqual(
      tools.map((tool) => tool.name),
      ["send_task", "wait_for_task", "cancel_task"],
    );
    const call = async (name, args) => (await client.callTool({ name, arguments: args })).structuredContent;
    assert.equal((await call("send_task", { task: "hi" })).text, "Hello.");

    const write = { name: "edit_file", args: { mode: "write", path: "marker", content: "x" } };
    const send = () => call("send_task", { task: `CALL ${JSON.stringify(write)}` });
    const [first, second] = [await send(), await send()];
    assert.deepEqual([first.status, second.status], ["waiting", "waiting"]);
    assert.equal((await call("cancel_task", { task_id: first.task_id })).status, "cancelled");
    const waited = call("wait_for_task", { task_id: second.task_id });
    await errand.cli("pending", "approve", JSON.parse(await errand.cli("pending", "--json")).pending[0].id);
    assert.equal((await waited).status, "done");
  } finally {
    await client.close();
  }
}

for (const [sdk, [client, Stdio, Http]] of Object.entries(SDKS)) {
  check(`${sdk} sends tasks over stdio`, (errand) =>
    sendTasks(errand, client(), new Stdio({ command: BINARY, args: ["mcp", "serve"], ...errand.options })),
  );
  check(`${sdk} sends tasks over HTTP`, async (errand) => {
    const { url, headers } = await endpoint(errand);
    await sendTasks(errand, client(), new Http(new URL(url), { requestInit: { headers } }));
  });
}

/** The suite also wants a reconnection within 200 ms of its time, which a busy machine cannot promise. */
const isOnlyLate = ({ id, details }) => id === "client-sse-retry-timing" && details?.tooEarly === false;

/** Fails on a warning too. */
async function suite(...args) {
  const folder = mkdtempSync(`${tmpdir()}/conformance-`);
  const { stdout, stderr, code } = await run(bin("conformance"), [...args, "--output-dir", folder]).catch(
    (failure) => failure,
  );
  const checks = globSync(`${folder}/**/checks.json`).flatMap((file) => JSON.parse(readFileSync(file)));
  rmSync(folder, { recursive: true });
  const missed = checks.filter(({ status }) => status === "FAILURE" || status === "WARNING");
  const hasPassed = missed.length ? missed.every(isOnlyLate) : !code;
  assert(hasPassed && checks.some(({ status }) => status === "SUCCESS"), stdout + stderr);
}

for (const scenario of ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"]) {
  check(`conformance as a server: ${scenario}`, async (errand, t) => {
    const { url, headers } = await endpoint(errand);
    // The suite cannot send a token, so this adds it.
    const proxy = await listen((request, response) => {
      const options = { method: request.method, headers: { ...request.headers, ...headers } };
      request.pipe(
        forward(url, options, (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers))),
      );
    });
    t.after(proxy.close);
    await suite("server", "--url", `${proxy.url}/mcp`, "--scenario", scenario);
  });
}

/** Errand has no forms for servers to fill, and none of these extensions. */
const NOT_CLAIMED = /^elicitation-|^auth\/(client-credentials-|cross-app-access-)/;

const listed = (await run(bin("conformance"), ["list", "--client"])).stdout;
const scenarios = [...listed.matchAll(/^ {2}- (\S+)/gm)].map(([, name]) => name);
assert(scenarios.includes("tools_call"), listed);
for (const scenario of scenarios.filter((name) => !NOT_CLAIMED.test(name))) {
  test(`conformance as a client: ${scenario}`, () =>
    suite("client", "--command", "node client.mjs", "--scenario", scenario, "--timeout", "120000"));
}
