"""Errand's own delay in a chat, and 500 chats at once, with its default pace against mocks."""

import asyncio
import base64
import collections
import contextlib
import hashlib
import itertools
import json
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import harness
import provider
from harness import Exchange, Table

BOT = 4242
TOKEN = f"{BOT}:made-up-for-a-benchmark-run"
FIRST_USER = 1000
# From RFC 6455.
WEBSOCKET_KEY = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


def answer(exchange: Exchange, body: object, status: int = 200) -> None:
    exchange.respond(json.dumps(body).encode(), status)


class Model:
    """Repeats the last line of each request, and notes when."""

    def __init__(self) -> None:
        self.asked: dict[str, float] = {}
        self.finished: dict[str, float] = {}

    async def serve(self, exchange: Exchange) -> None:
        arrived = time.perf_counter()
        if exchange.method == "GET":
            return provider.list_models(exchange)
        word = json.loads(exchange.body)["messages"][-1]["content"].splitlines()[-1]
        self.asked[word] = arrived
        exchange.begin()
        exchange.send(provider.event("Echo "))
        await asyncio.sleep(0.03)
        self.finished[word] = time.perf_counter()
        exchange.send(provider.event(word, "stop") + provider.DONE)
        exchange.end()


class Platform(ABC):
    """What the mocks share: the limit over all chats, and the messages as they stand."""

    name: str
    per_second: int

    def __init__(self) -> None:
        self.connected = asyncio.Event()
        self.ids = itertools.count(1)
        self.recent: collections.deque[float] = collections.deque()
        self.busiest = self.refused = 0
        self.texts: dict[int, str] = {}
        self.arrivals: dict[str, asyncio.Future[float]] = collections.defaultdict(asyncio.Future)

    def admits(self) -> bool:
        now = time.perf_counter()
        self.recent.append(now)
        while self.recent[0] <= now - 1:
            self.recent.popleft()
        self.busiest = max(self.busiest, len(self.recent))
        self.refused += len(self.recent) > self.per_second
        return len(self.recent) <= self.per_second

    def show(self, message: int | None, text: str) -> int:
        """A new message, or an edit."""
        message = message or next(self.ids)
        self.texts[message] = text
        if not self.arrivals[text].done():
            self.arrivals[text].set_result(time.perf_counter())
        return message

    @abstractmethod
    def post(self, user: int, text: str) -> None: ...

    @abstractmethod
    async def serve(self, exchange: Exchange) -> None: ...

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[str]:
        async with harness.serve(self.serve) as url:
            yield url


class Telegram(Platform):
    name, per_second = "telegram", 30

    def __init__(self) -> None:
        super().__init__()
        self.updates: list[dict[str, Any]] = []
        self.news = asyncio.Event()

    def post(self, user: int, text: str) -> None:
        number = next(self.ids)
        message = {
            "message_id": number,
            "date": 1,
            "from": {"id": user, "is_bot": False, "first_name": "User"},
            "chat": {"id": user, "type": "private"},
            "text": text,
        }
        self.updates.append({"update_id": number, "message": message})
        self.news.set()

    async def poll(self, params: dict[str, Any]) -> list[dict[str, Any]]:
        self.updates = [it for it in self.updates if it["update_id"] >= params.get("offset", 0)]
        if params["timeout"] and not self.updates:
            self.connected.set()
            self.news.clear()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.news.wait(), params["timeout"])
        return self.updates[:100]

    async def serve(self, exchange: Exchange) -> None:
        method, params = exchange.path.rsplit("/", 1)[1].lower(), json.loads(exchange.body)
        result: object = True
        if "chat_id" in params and not self.admits():
            refusal = {"description": "Too Many Requests", "parameters": {"retry_after": 1}}
            return answer(exchange, {"ok": False, **refusal}, 429)
        if method == "getme":
            result = {"id": BOT, "is_bot": True, "first_name": "Errand", "username": "errand_bot"}
        elif method == "getupdates":
            result = await self.poll(params)
        elif "text" in params:
            result = {"message_id": self.show(params.get("message_id"), params["text"])}
        answer(exchange, {"ok": True, "result": result})


class Discord(Platform):
    name, per_second = "discord", 50
    gateway: str
    socket: asyncio.StreamWriter

    def __init__(self) -> None:
        super().__init__()
        self.sequence = itertools.count(1)

    def frame(self, payload: object) -> None:
        data = json.dumps(payload).encode()
        size = bytes([len(data)]) if len(data) < 126 else b"\x7e" + len(data).to_bytes(2)
        self.socket.write(b"\x81" + size + data)

    def dispatch(self, event: str, data: object) -> None:
        self.frame({"op": 0, "s": next(self.sequence), "t": event, "d": data})

    def post(self, user: int, text: str) -> None:
        message = {
            "id": str(next(self.ids)),
            "channel_id": str(user),
            "author": {"id": str(user), "username": "user"},
            "type": 0,
            "content": text,
            "timestamp": "2027-01-01T00:00:00Z",
            **dict.fromkeys(["pinned", "mention_everyone", "tts"], False),
            **{name: [] for name in ["mentions", "mention_roles", "attachments", "embeds"]},
        }
        self.dispatch("MESSAGE_CREATE", message)

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """The run ends before a heartbeat is due, so the first frame is the bot's IDENTIFY."""
        self.socket = writer
        _, headers = await harness.read_head(reader)
        proof = hashlib.sha1((headers["sec-websocket-key"] + WEBSOCKET_KEY).encode()).digest()
        upgrade = {"Upgrade": "websocket", "Connection": "Upgrade"}
        accept = {"Sec-WebSocket-Accept": base64.b64encode(proof).decode()}
        writer.write(harness.head("HTTP/1.1 101 Switching Protocols", upgrade | accept))
        self.frame({"op": 10, "d": {"heartbeat_interval": 3_600_000}})
        await reader.read(4096)
        ready = {
            "v": 10,
            "user": {"id": str(BOT), "username": "Errand", "bot": True},
            "guilds": [],
            "session_id": "1",
            "resume_gateway_url": self.gateway,
            "application": {"id": str(BOT), "flags": 0},
        }
        self.dispatch("READY", ready)
        self.connected.set()

    async def serve(self, exchange: Exchange) -> None:
        path = exchange.path.removeprefix("/api/v10/").split("/")
        body: object = []
        if path[0] == "channels" and not self.admits():
            return answer(exchange, {"code": 0, "message": "", "retry_after": 1.0}, 429)
        if path[0] == "oauth2":
            body = {"id": str(BOT), "flags": 1 << 18}
        elif path[0] == "gateway":
            limit = {"total": 1000, "remaining": 1000, "reset_after": 0, "max_concurrency": 1}
            body = {"url": self.gateway, "shards": 1, "session_start_limit": limit}
        elif path[2:3] == ["messages"] and exchange.body:
            edited = int(path[3]) if path[3:] else None
            body = {"id": str(self.show(edited, json.loads(exchange.body)["content"]))}
        answer(exchange, body)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[str]:
        server = await asyncio.start_server(self.converse, "127.0.0.1", 0)
        self.gateway = f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        with contextlib.closing(server):
            async with super().running() as url:
                yield url


async def delays(platform: Platform, model: Model, turns: int, table: Table) -> None:
    """A turn in each of several chats, slowly enough that no limit applies."""
    inward, outward = [], []
    for number in range(turns):
        word, posted = f"turn{number}", time.perf_counter()
        platform.post(FIRST_USER + number, word)
        arrived = await asyncio.wait_for(platform.arrivals[f"Echo {word}"], 20)
        inward.append(model.asked[word] - posted)
        outward.append(arrived - model.finished[word])
        await asyncio.sleep(0.06)
    for what, samples in [("update to model request", inward), ("last token to send", outward)]:
        table.row(
            f"{platform.name}: {what}, median", f"{harness.median_ms(samples):.1f} ms", "10 ms"
        )


async def crowd(platform: Platform, chats: int, table: Table) -> None:
    words, began = [f"crowd{number}" for number in range(chats)], time.perf_counter()
    for number, word in enumerate(words):
        platform.post(FIRST_USER + number, word)
    await asyncio.wait([platform.arrivals[f"Echo {word}"] for word in words], timeout=30)
    elapsed, counts = time.perf_counter() - began, collections.Counter(platform.texts.values())
    once, label = (
        sum(counts[f"Echo {word}"] == 1 for word in words),
        f"{platform.name}, {chats} chats",
    )
    table.row(f"{label}: answered exactly once", str(once), str(chats))
    table.row(f"{label}: until the last reply", f"{elapsed:.1f} s")
    table.row(f"{label}: most calls in a second", str(platform.busiest), f"≤ {platform.per_second}")
    table.row(f"{label}: refused with 429", str(platform.refused), "0")


async def measure(binary: Path, platform: Platform, turns: int, chats: int, table: Table) -> None:
    model, owners = Model(), list(range(FIRST_USER, FIRST_USER + chats))
    async with harness.serve(model.serve) as model_url, platform.running() as url:
        bot = f'[{platform.name}]\napi_url = "{url}"\nowners = {owners}\n'
        env = {f"{platform.name.upper()}_BOT_TOKEN": TOKEN}
        async with harness.daemon(binary, harness.model("mock", model_url) + bot, env) as errand:
            await asyncio.wait_for(platform.connected.wait(), 20)
            await delays(platform, model, turns, table)
            await crowd(platform, chats, table)
            table.row(f"{platform.name}: peak memory", f"{errand.memory_mib('VmHWM'):.1f} MiB")


async def main() -> None:
    arguments, table = harness.arguments(__doc__).parse_args(), Table()
    turns, chats = (10, 60) if arguments.quick else (50, 500)
    for platform in (Telegram(), Discord()):
        await measure(arguments.binary, platform, turns, chats, table)


if __name__ == "__main__":
    asyncio.run(main())
