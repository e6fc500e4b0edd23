#!/usr/bin/env python3
"""What the daemon adds between a provider and a client, in each of the five wire formats."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import harness
from harness import Client, Exchange, Table, median_ms

# Bytes in each delta of a long reply.
PIECE = 64
HELLO = [{"role": "user", "content": "hi"}]


@dataclass
class Wire:
    """The least that a provider of this kind streams."""

    kind: str
    opening: list[object]
    text: Callable[[str], object]
    # The events of a call, from the pieces of its arguments.
    call: Callable[[list[str]], list[object]]
    closing: list[object]

    def encode(self, events: list[object]) -> bytes:
        frame = "{}\n" if self.kind == "ollama" else "data: {}\n\n"
        texts = (event if isinstance(event, str) else json.dumps(event) for event in events)
        return "".join(map(frame.format, texts)).encode()

    def reply(self, events: list[object]) -> bytes:
        return self.encode(self.opening + events + self.closing)


def chat_delta(delta: object, reason: str | None = None) -> object:
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}


def chat_call(pieces: list[str]) -> list[object]:
    first = {"index": 0, "id": "c", "function": {"name": "save"}}
    rest = ({"index": 0, "function": {"arguments": piece}} for piece in pieces)
    return [chat_delta({"tool_calls": [call]}) for call in (first, *rest)]


def responses_call(pieces: list[str]) -> list[object]:
    item = {"type": "function_call", "id": "fc", "call_id": "c", "name": "save", "arguments": ""}
    delta = {"type": "response.function_call_arguments.delta", "output_index": 0, "item_id": "fc"}
    whole = {**item, "arguments": "".join(pieces)}
    return [
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        *({**delta, "delta": piece} for piece in pieces),
        {"type": "response.output_item.done", "output_index": 0, "item": whole},
    ]


def anthropic_delta(index: int, delta: object) -> object:
    return {"type": "content_block_delta", "index": index, "delta": delta}


def anthropic_call(pieces: list[str]) -> list[object]:
    block = {"type": "tool_use", "id": "c", "name": "save", "input": {}}
    deltas = ({"type": "input_json_delta", "partial_json": piece} for piece in pieces)
    start = {"type": "content_block_start", "index": 1, "content_block": block}
    return [start, *(anthropic_delta(1, delta) for delta in deltas)]


def gemini_part(part: object, **fields: str) -> object:
    return {"candidates": [{"content": {"role": "model", "parts": [part]}, **fields}]}


def gemini_call(pieces: list[str]) -> list[object]:
    return [gemini_part({"functionCall": {"name": "save", "args": json.loads("".join(pieces))}})]


def ollama_call(pieces: list[str]) -> list[object]:
    call = {"function": {"name": "save", "arguments": json.loads("".join(pieces))}}
    return [{"message": {"role": "assistant", "tool_calls": [call]}, "done": False}]


WIRES = [
    Wire(
        "openai",
        [],
        lambda text: chat_delta({"content": text}),
        chat_call,
        [chat_delta({}, "stop"), "[DONE]"],
    ),
    Wire(
        "openai-responses",
        [],
        lambda text: {"type": "response.output_text.delta", "output_index": 0, "delta": text},
        responses_call,
        [{"type": "response.completed", "response": {"status": "completed"}}],
    ),
    Wire(
        "anthropic",
        [{"type": "content_block_start", "index": 0, "content_block": {"type": "text"}}],
        lambda text: anthropic_delta(0, {"type": "text_delta", "text": text}),
        anthropic_call,
        [{"type": "message_delta", "delta": {"stop_reason": "end_turn"}}, {"type": "message_stop"}],
    ),
    Wire(
        "gemini",
        [],
        lambda text: gemini_part({"text": text}),
        gemini_call,
        [gemini_part({"text": ""}, finishReason="STOP")],
    ),
    Wire(
        "ollama",
        [],
        lambda text: {"message": {"role": "assistant", "content": text}, "done": False},
        ollama_call,
        [{"message": {"role": "assistant", "content": ""}, "done": True, "done_reason": "stop"}],
    ),
]


class Provider:
    """Notes when each call arrives, and answers it as the measure in progress says."""

    answer: Callable[[Exchange], Awaitable[None]]

    def __init__(self) -> None:
        self.called_at = 0.0

    async def handle(self, exchange: Exchange) -> None:
        if exchange.method == "GET":
            return exchange.respond(b"{}")
        self.called_at = perf_counter()
        await self.answer(exchange)

    def always(self, body: bytes, status: int = 200) -> None:
        async def answer(exchange: Exchange) -> None:
            exchange.respond(body, status, "text/event-stream")

        self.answer = answer


@dataclass
class Bench:
    wire: Wire
    client: Client
    first: Provider
    second: Provider
    # Straight to the first provider.
    direct: Client

    async def token_delays(self, count: int, path: str, body: object) -> list[float]:
        """Each token is sent once the one before has arrived."""
        arrived: asyncio.Queue[float] = asyncio.Queue()
        delays = []

        async def answer(exchange: Exchange) -> None:
            token = self.wire.encode([self.wire.text("token ")])
            exchange.begin()
            exchange.send(self.wire.encode(self.wire.opening))
            for _ in range(count):
                sent = perf_counter()
                exchange.send(token)
                delays.append(await arrived.get() - sent)
            exchange.send(self.wire.encode(self.wire.closing))
            exchange.end()

        self.first.answer = answer
        async for _, data in (await self.client.request("POST", path, body)).events():
            if '"token "' in data:
                arrived.put_nowait(perf_counter())
        assert len(delays) == count
        return delays

    async def decoding_ms(self, events: list[object], size: int) -> float:
        """The best of three, from the request to the last byte of the reply."""
        self.first.always(self.wire.reply(events))
        tools = [{"type": "function", "function": {"name": "save"}}]
        body = {"model": "first/bench", "messages": HELLO, "tools": tools}
        times = []
        for _ in range(3):
            began = perf_counter()
            reply = await (await self.client.request("POST", "/v1/chat/completions", body)).read()
            times.append(perf_counter() - began)
            assert reply.count(b"x") >= size, reply[:500]
        return min(times) * 1000

    async def reply_ms(self, size: int) -> float:
        return await self.decoding_ms([self.wire.text("x" * PIECE)] * (size // PIECE), size)

    async def argument_ms(self, size: int) -> float:
        text = json.dumps({"text": "x" * size})
        pieces = [text[start : start + PIECE] for start in range(0, len(text), PIECE)]
        return await self.decoding_ms(self.wire.call(pieces), size)

    async def added_ms(self, count: int) -> float:
        """A short streamed reply through the daemon, less the same from the provider itself."""
        self.first.always(self.wire.reply([self.wire.text("hello")]))
        body = {"model": "first/bench", "messages": HELLO, "stream": True}

        async def once(client: Client) -> float:
            began = perf_counter()
            reply = await (await client.request("POST", "/v1/chat/completions", body)).read()
            assert b"hello" in reply, reply
            return perf_counter() - began

        pairs = [(await once(self.client), await once(self.direct)) for _ in range(count)]
        return median_ms([ours for ours, _ in pairs]) - median_ms([theirs for _, theirs in pairs])

    async def switch_ms(self, count: int) -> float:
        """From the quota failure to the next model's request, with the health check between."""
        self.first.always(b'{"error": {"message": "insufficient_quota"}}', 429)
        self.second.always(self.wire.reply([self.wire.text("hello")]))
        times = []
        for _ in range(count):
            began = perf_counter()
            run = await self.client.call("POST", "/v1/send", {"content": "hi"})
            assert run["model"] == "second/bench" and self.first.called_at > began, run
            times.append(self.second.called_at - self.first.called_at)
        return median_ms(times)


async def report(bench: Bench, table: Table, quick: bool) -> None:
    kind, count, scale = bench.wire.kind, 20 if quick else 300, 10 if quick else 1
    routes = {
        "/v1/send": {"content": "hi", "stream": True},
        "/v1/chat/completions": {"model": "first/bench", "messages": HELLO, "stream": True},
    }
    for path, body in routes.items():
        delays = await bench.token_delays(count, path, body)
        figure = f"{median_ms(delays):.2f} (p99 {harness.percentile(delays, 99) * 1000:.2f})"
        table.row(f"{kind}: a token's delay through `{path}`, ms", figure, "1")
    for what, size, measure in [
        ("reply", 1_024_000 // scale, bench.reply_ms),
        ("tool argument", 102_400 // scale, bench.argument_ms),
    ]:
        small, large = await measure(size), await measure(10 * size)
        sizes = f"{size / 1_024_000:g} and {size / 102_400:g} MB"
        figure = f"{small:.1f} and {large:.1f} ({large / small:.1f}x)"
        table.row(f"{kind}: {sizes} of {what}, ms", figure, "about 10x")
    table.row(f"{kind}: added as a router, ms", f"{await bench.added_ms(count):.2f}", "1")
    switch = await bench.switch_ms(count // 5)
    table.row(f"{kind}: quota failure to next request, ms", f"{switch:.2f}", "10 + health check")


async def main(binary: Path, quick: bool) -> None:
    table = Table()
    for wire in WIRES:
        first, second = Provider(), Provider()
        async with harness.serve(first.handle) as url, harness.serve(second.handle) as other:
            models = harness.model("first", url, wire.kind) + harness.model(
                "second", other, wire.kind
            )
            # With no cooldown, every run of the last measure begins at the first model.
            config = f"{models}[retry]\ncooldown_s = 0\n"
            async with (
                harness.daemon(binary, config) as errand,
                harness.connect(errand.url) as client,
                harness.connect(url) as direct,
            ):
                await report(Bench(wire, client, first, second, direct), table, quick)


if __name__ == "__main__":
    options = harness.arguments(__doc__).parse_args()
    asyncio.run(main(options.binary, options.quick))
