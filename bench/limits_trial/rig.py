"""Every way into a daemon that `limits.py` uses. Each gives the refusal, or None if it worked."""

import asyncio
import contextlib
import json
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import Any

import harness
import provider
from harness import Daemon, Exchange

Json = dict[str, Any]
Refusal = str | None

# So roomy that no window, budget or retry stands before the limit that is tried.
CONFIG = """context_window = 1_000_000_000
[network]
allow_private = ["127.0.0.1"]
[budget]
daily_tokens = 10_000_000_000
run_tokens = 10_000_000_000
[retry]
rate_limit_waits_s = []
[limits]
compact_at_tokens = 1_000_000_000
tool_timeout_s = 600
"""
# Answers with the files `tools/list` and `tools/call` of its folder, given the request's id.
MCP_SERVER = """
import json, pathlib, sys
about = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}},
         "serverInfo": {"name": "limits", "version": "1"}}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        file = pathlib.Path(sys.argv[1], request["method"])
        result, _, size = (file.read_text() if file.exists() else json.dumps(about)).partition("\\n")
        line = '{"jsonrpc":"2.0","id":%s,"result":%s' % (json.dumps(request["id"]), result)
        print(line.ljust(int(size or 0) - len("}\\n")) + "}", flush=True)
"""


def encoded(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def event(delta: object) -> str:
    return f'{{"choices":[{{"delta":{encoded(delta)},"finish_reason":"stop"}}]}}'


def calling(calls: Sequence[tuple[str, object]]) -> str:
    """An event with these tools and arguments."""
    functions = ({"name": name, "arguments": encoded(args)} for name, args in calls)
    listed = [{"index": n, "id": f"c{n}", "function": it} for n, it in enumerate(functions)]
    return event({"tool_calls": listed})


class Rig:
    errand: Daemon
    # The mock: a model, and a web site.
    url: str

    def __init__(self) -> None:
        # The events of the model's next replies. After them it says "done".
        self.replies: list[Sequence[str]] = []
        self.site: Callable[[Exchange], None] = lambda it: it.respond(b'{"results": []}')
        # The newest tool result that the model was sent.
        self.result = ""

    async def serve(self, exchange: Exchange) -> None:
        if not exchange.path.endswith("/chat/completions"):
            return self.site(exchange)
        results = [it for it in json.loads(exchange.body)["messages"] if it["role"] == "tool"]
        self.result = provider.text_of(results[-1]) if results else ""
        events = self.replies.pop(0) if self.replies else [event({"content": "done"})]
        body = "".join(f"data:{data}\n\n" for data in [*events, "[DONE]"])
        exchange.respond(body.encode(), kind="text/event-stream")

    def file(self, name: str | Path, content: str | bytes) -> str:
        """`name` is in the work directory, unless it is absolute."""
        path = self.errand.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(name)

    async def http(
        self, route: str, body: object = "", headers: harness.Headers | None = None
    ) -> tuple[int, str]:
        """A `body` that is a string is sent as it is."""
        payload = encoded(body).encode()
        async with harness.connect(self.errand.url) as client:
            usual = {
                "Host": client.host,
                "Authorization": f"Bearer {harness.TOKEN}",
                "Content-Length": str(len(payload)),
            }
            client.writer.write(harness.head(f"{route} HTTP/1.1", usual | dict(headers or {})))
            client.writer.write(payload)
            words, theirs = await harness.read_head(client.reader)
            return int(words[1]), (await harness.read_body(client.reader, theirs)).decode()

    async def api(
        self, route: str, body: object = "", headers: harness.Headers | None = None
    ) -> Refusal:
        status, text = await self.http(route, body, headers)
        return None if status < 300 else f"{status} {text}"

    async def json(self, route: str, body: object = "") -> Any:
        status, text = await self.http(route, body)
        harness.require(status < 300, f"{route} gave {text[:300]}")
        return json.loads(text)

    def message(self, **fields: object) -> Json:
        terms = {"work_dir": str(self.errand.work), "permissions": "allow_all"}
        return {"content": "go", **terms, **fields}

    async def send(self, **fields: object) -> Refusal:
        status, text = await self.http("POST /v1/send", self.message(**fields))
        return None if status < 300 else encoded(json.loads(text)["error"])

    async def reply(self, *events: str) -> Refusal:
        self.replies = [events]
        return await self.send()

    async def tool(self, name: str, args: object) -> Refusal:
        self.replies = [[calling([(name, args)])]]
        run = await self.json("POST /v1/send", self.message())
        _, page = await self.http(f"GET /v1/sessions/{run['session_id']}/messages")
        return self.result.partition("\nIts schema")[0] if '"is_error":true' in page else None

    async def note(self, name: str, args: object, start: str) -> Refusal:
        """For a limit past which a tool works, and adds a line in brackets that begins so."""
        refusal = await self.tool(name, args)
        harness.require(refusal is None, f"{name} failed: {refusal}")
        return next((it for it in self.result.splitlines() if it.startswith(f"[{start}")), None)

    async def read(self, content: bytes) -> Refusal:
        return await self.tool("read_files", {"paths": [self.file(f"{len(content)}", content)]})

    def page(self, body: str, kind: str = "text/html") -> Json:
        """The arguments that fetch it."""
        self.site = lambda exchange: exchange.respond(body.encode(), kind=kind)
        return {"url": f"{self.url}/page"}

    async def script(self, manifest: Json, size: int = 0, args: str = "{}") -> Refusal:
        """Defines a tool, in a `tool.json` of at least `size` bytes, and calls it."""
        whole = {"description": "Does nothing.", "script": {"command": ["true"]}, **manifest}
        text = encoded(whole).ljust(size)
        name = f"script_{len(text)}"
        self.file(self.errand.home / "tools" / name / "tool.json", text)
        tools = (await self.json("GET /v1/tools"))["tools"]
        problem = next(tool.get("problem") for tool in tools if tool["name"] == name)
        return problem or await self.tool(name, args)

    async def mcp(
        self, schemas: Sequence[Json], result: object = None, size: int = 0, name: str = "mock"
    ) -> Refusal:
        """Adds a server. With a `result`, calls its first tool, which answers in `size` bytes."""
        tools = [{"name": f"t{n}", "inputSchema": schema} for n, schema in enumerate(schemas)]
        self.file("tools/list", encoded({"tools": tools}))
        self.file("tools/call", f"{encoded(result)}\n{size}")
        command = [sys.executable, "-B", "-c", MCP_SERVER, str(self.errand.work)]
        await self.api(f"DELETE /v1/mcp/servers/{name}")
        status, text = await self.http(f"PUT /v1/mcp/servers/{name}", {"command": command})
        if status >= 300:
            return text
        if problems := json.loads(text)["servers"][0].get("problems"):
            return " ".join(problems)
        return await self.tool(f"mcp__{name}__t0", {}) if result else None

    async def socket(self, *lines: str) -> Refusal:
        """Sends these lines, and reads one frame."""
        path = self.errand.home / "errand.sock"
        reader, writer = await asyncio.open_unix_connection(path, limit=harness.LINE_LIMIT)
        with contextlib.closing(writer):
            writer.write("".join(f"{line}\n" for line in lines).encode())
            frame = (await reader.readline()).decode()
        harness.require(frame, "the socket closed without a word")
        return frame if frame.startswith('{"error"') else None

    def hello(self) -> str:
        return encoded({"token": (self.errand.home / "token").read_text().strip()})

    async def command(self, *words: str, stdin: str = "") -> Refusal:
        process = await asyncio.create_subprocess_exec(
            self.errand.binary,
            *words,
            env=self.errand.env,
            cwd=self.errand.work,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.PIPE,
        )
        _, said = await process.communicate(stdin.encode())
        return said.decode() if process.returncode else None


@contextlib.asynccontextmanager
async def running(binary: Path) -> AsyncIterator[Rig]:
    rig = Rig()
    async with harness.serve(rig.serve) as rig.url:
        search = f'[search]\nurl = "{rig.url}"\n'
        config = harness.model("mock", rig.url) + CONFIG + search
        async with harness.daemon(binary, config) as rig.errand:
            yield rig
