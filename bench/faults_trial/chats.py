"""Chat platforms for `faults.py`, which keep what a bot that is away has missed."""

import asyncio
import base64
import contextlib
import hashlib
import json
from collections.abc import AsyncIterator, Callable
from typing import Any
from urllib.parse import parse_qs, urlsplit

import chat
import harness
from harness import Exchange

from .rig import answer_to, until

Via = Callable[[str], contextlib.AbstractAsyncContextManager[str]]


class Discord(chat.Discord):
    """With heartbeats, sessions that can be resumed, and the channels' history."""

    def __init__(self) -> None:
        super().__init__()
        self.history: list[Any] = []
        self.session: list[object] = []
        self.sessions = 0

    def dispatch(self, event: str, data: object) -> None:
        self.history += [data] * (event == "MESSAGE_CREATE")
        self.session.append({"op": 0, "s": len(self.session) + 1, "t": event, "d": data})
        self.frame(self.session[-1])

    def frame(self, payload: object) -> None:
        if not self.socket.is_closing():
            super().frame(payload)

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        ended = (asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError)
        with contextlib.closing(writer), contextlib.suppress(*ended):
            _, headers = await harness.read_head(reader)
            key = headers["sec-websocket-key"] + chat.WEBSOCKET_KEY
            proof = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
            upgrade = {"Upgrade": "websocket", "Connection": "Upgrade"}
            accept = {"Sec-WebSocket-Accept": proof}
            writer.write(harness.head("HTTP/1.1 101 Switching Protocols", upgrade | accept))
            say(writer, {"op": 10, "d": {"heartbeat_interval": 2000}})
            while payload := await read_frame(reader):
                self.hear(payload, writer)

    def hear(self, payload: Any, writer: asyncio.StreamWriter) -> None:
        if payload["op"] == 1:
            say(writer, {"op": 11})
        elif payload["op"] == 2:
            self.socket, self.session, self.sessions = writer, [], self.sessions + 1
            ready = {
                "v": 10,
                "user": {"id": str(chat.BOT), "username": "Errand", "bot": True},
                "guilds": [],
                "session_id": str(self.sessions),
                "resume_gateway_url": self.gateway,
                "application": {"id": str(chat.BOT), "flags": 0},
            }
            self.dispatch("READY", ready)
            self.connected.set()
        elif payload["op"] == 6 and payload["d"]["session_id"] == str(self.sessions):
            self.socket = writer
            for missed in self.session[payload["d"]["seq"] :]:
                self.frame(missed)
            self.dispatch("RESUMED", {})
        elif payload["op"] == 6:
            say(writer, {"op": 9, "d": False})

    async def serve(self, exchange: Exchange) -> None:
        address = urlsplit(exchange.path)
        if exchange.method != "GET" or not address.path.endswith("/messages"):
            return await super().serve(exchange)
        channel, after = address.path.split("/")[-2], int(parse_qs(address.query)["after"][0])
        page = [it for it in self.history if it["channel_id"] == channel and int(it["id"]) > after]
        return chat.answer(exchange, page[:100][::-1])


def say(writer: asyncio.StreamWriter, payload: object) -> None:
    """A short one."""
    data = json.dumps(payload).encode()
    writer.write(bytes([0x81, len(data)]) + data)


async def read_frame(reader: asyncio.StreamReader) -> Any:
    """`None` for any but a text."""
    kind, size = await reader.readexactly(2)
    size = int.from_bytes(await reader.readexactly(2)) if size == 0x80 + 126 else size - 0x80
    mask, data = await reader.readexactly(4), await reader.readexactly(size)
    text = bytes(byte ^ mask[at % 4] for at, byte in enumerate(data))
    return json.loads(text) if kind == 0x81 else None


@contextlib.asynccontextmanager
async def running(
    platform: chat.Platform, via: Via = contextlib.nullcontext, keys: str = ""
) -> AsyncIterator[tuple[str, dict[str, str]]]:
    """The configuration and the environment of its bot, whose owners are ten users."""
    async with platform.running() as url, via(url) as seen, contextlib.AsyncExitStack() as stack:
        if isinstance(platform, Discord):
            platform.gateway = await stack.enter_async_context(via(platform.gateway))
        owners = list(range(chat.FIRST_USER, chat.FIRST_USER + 10))
        config = f'[{platform.name}]\napi_url = "{seen}"\nowners = {owners}\n{keys}\n'
        yield config, {f"{platform.name.upper()}_BOT_TOKEN": chat.TOKEN}


def times_shown(platform: chat.Platform, words: str) -> int:
    return sum(words in text.replace("\\", "") for text in platform.texts.values())


async def is_answered(platform: chat.Platform, name: str) -> None:
    await until(f"{name} on {platform.name}", lambda: times_shown(platform, answer_to(name)))
