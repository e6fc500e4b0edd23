"""An OpenAI-compatible provider that answers at once, in a process of its own. It prints its URL.

It keeps no conversation. The newest user message that holds a `directive` decides: round k gets one
call of `tool` for each of `rounds[k]`, and after the last round the answer is "done". A tool that
is not offered is called through `run_tool`.

    POST /v1/chat/completions   streamed or not
    GET  /v1/models
    GET  /slow/MS/NAME          a small page, after MS milliseconds
    POST /_reset                forgets the log; with {"keep_bodies": false} it logs only sizes
    GET  /_log                  [{"bytes", "body"}, ...]

Mocks that decide otherwise answer with `list_models`, `reply`, or `event` and `DONE`.
"""

import asyncio
import contextlib
import json
import os
import re
import sys
from collections.abc import AsyncIterator, Sequence
from typing import Any

import harness
from harness import Exchange

Json = dict[str, Any]

DIRECTIVE = re.compile(r"BENCH:([0-9a-f]+):END")
USAGE = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 105}
DONE = b"data: [DONE]\n\n"


def list_models(exchange: Exchange) -> None:
    exchange.respond(b'{"object": "list", "data": [{"id": "bench", "object": "model"}]}')


def event(delta: str | Json, ending: str | None = None, **fields: object) -> bytes:
    """One piece of a streamed reply: some text, or a whole delta."""
    delta = {"content": delta} if isinstance(delta, str) else delta
    choice = {"index": 0, "delta": delta, "finish_reason": ending}
    return f"data: {json.dumps({'choices': [choice], **fields})}\n\n".encode()


def reply(exchange: Exchange, delta: str | Json, ending: str = "stop", **fields: object) -> None:
    """A whole reply in one event."""
    exchange.respond(event(delta, ending, **fields) + DONE, kind="text/event-stream")


def calling(*calls: tuple[str, object]) -> Json:
    """The delta that calls these tools with these arguments."""
    functions = ({"name": name, "arguments": json.dumps(args)} for name, args in calls)
    return {"tool_calls": [{"index": i, "function": it} for i, it in enumerate(functions)]}


def directive(run: str, tool: str = "", rounds: Sequence[object] = (), delay_ms: int = 0) -> str:
    plan = {"id": run, "tool": tool, "rounds": list(rounds), "delay_ms": delay_ms}
    return f"BENCH:{json.dumps(plan, separators=(',', ':')).encode().hex()}:END"


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content if isinstance(part, dict))


def prompt_of(body: Json) -> str:
    """A request as the model sees it: a message's key order and extra keys cost no cache."""
    messages = (
        [
            message["role"],
            message.get("tool_call_id"),
            text_of(message),
            message.get("tool_calls") or None,
        ]
        for message in body["messages"]
    )
    return json.dumps(body.get("tools")) + "".join(json.dumps(m, sort_keys=True) for m in messages)


def cached_of(bodies: Sequence[Json]) -> tuple[int, int]:
    """How many bytes of these requests a prefix cache would hold, and how many there are."""
    prompts = [prompt_of(body) for body in bodies]
    cached = (
        max(len(os.path.commonprefix([prompt, old])) for old in ["", *prompts[:index]])
        for index, prompt in enumerate(prompts)
    )
    return sum(cached), sum(map(len, prompts))


def plan_of(messages: list[Json]) -> tuple[Json, int]:
    """The newest directive, and how many tool rounds have followed it."""
    done = 0
    for message in reversed(messages):
        if message.get("role") == "assistant" and message.get("tool_calls"):
            done += 1
        elif message.get("role") == "user" and (found := DIRECTIVE.findall(text_of(message))):
            return json.loads(bytes.fromhex(found[-1])), done
    return {"rounds": [], "delay_ms": 0}, 0


def calls_for(plan: Json, done: int, request: Json) -> list[Json]:
    offered = {tool.get("function", {}).get("name") for tool in request.get("tools") or []}
    if done >= len(plan["rounds"]) or not offered:
        return []
    calls = []
    for index, args in enumerate(plan["rounds"][done]):
        function = {"name": plan["tool"], "arguments": json.dumps(args)}
        if plan["tool"] not in offered and "run_tool" in offered:
            wrapped = json.dumps({"name": plan["tool"], "args": args})
            function = {"name": "run_tool", "arguments": wrapped}
        call = f"call_{plan['id']}_{done}_{index}"
        calls.append({"id": call, "type": "function", "function": function})
    return calls


def complete(exchange: Exchange, request: Json, calls: list[Json]) -> None:
    head = {"id": "chatcmpl-bench", "created": 1, "model": request.get("model", "bench")}
    finish = "tool_calls" if calls else "stop"
    message: Json = {"role": "assistant", "content": None if calls else "done"}
    if not request.get("stream"):
        message |= {"tool_calls": calls} if calls else {}
        choice = {"index": 0, "message": message, "finish_reason": finish}
        whole = {**head, "object": "chat.completion", "choices": [choice], "usage": USAGE}
        return exchange.respond(json.dumps(whole).encode())
    if calls:
        message["tool_calls"] = [{"index": index, **call} for index, call in enumerate(calls)]
    head["object"] = "chat.completion.chunk"
    chunks = [
        {**head, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        {**head, "choices": [], "usage": USAGE},
    ]
    events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
    exchange.respond(events.encode(), kind="text/event-stream")


class Provider:
    def __init__(self) -> None:
        self.log: list[Json] = []
        self.keep_bodies = True

    async def serve(self, exchange: Exchange) -> None:
        path = exchange.path.split("?")[0]
        if path.endswith("/chat/completions"):
            request = json.loads(exchange.body)
            body = request if self.keep_bodies else None
            self.log.append({"bytes": len(exchange.body), "body": body})
            plan, done = plan_of(request.get("messages", []))
            if plan["delay_ms"]:
                await asyncio.sleep(plan["delay_ms"] / 1000)
            complete(exchange, request, calls_for(plan, done, request))
        elif path.endswith("/models"):
            list_models(exchange)
        elif path.startswith("/slow/"):
            await asyncio.sleep(int(path.split("/")[2]) / 1000)
            exchange.respond(f"page {path}".encode(), kind="text/plain")
        elif path == "/_reset":
            self.log, self.keep_bodies = [], json.loads(exchange.body)["keep_bodies"]
            exchange.respond(b"{}")
        elif path == "/_log":
            exchange.respond(json.dumps(self.log).encode())
        else:
            exchange.respond(b'{"error": {"message": "no such path"}}', 404)


class Remote:
    """A provider in another process."""

    def __init__(self, url: str) -> None:
        self.url = url

    async def reset(self, *, keep_bodies: bool = True) -> None:
        async with harness.connect(self.url) as client:
            await client.call("POST", "/_reset", {"keep_bodies": keep_bodies})

    async def requests(self) -> list[Json]:
        async with harness.connect(self.url) as client:
            return list(await client.call("GET", "/_log"))


@contextlib.asynccontextmanager
async def running() -> AsyncIterator[Remote]:
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-B", __file__, stdout=asyncio.subprocess.PIPE
    )
    try:
        assert process.stdout
        yield Remote((await process.stdout.readline()).decode().strip())
    finally:
        process.kill()
        await process.wait()


async def main() -> None:
    async with harness.serve(Provider().serve) as url:
        print(url, flush=True)
        await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(main())
