"""The cases of `faults.py` in which providers and platforms stall, drop and garble."""

import asyncio
import collections
import contextlib
import functools
import random
import socket
import struct
from collections.abc import AsyncIterator, Callable
from urllib.parse import urlsplit

import chat
from harness import require

from . import chats
from .rig import Case, Options, answer_to, rig

HARMS = ["stall", "reset", "truncate", "garble"]


class Chaos:
    """A proxy on loopback that harms some of what a mock sends."""

    def __init__(self, seed: int, rate: float) -> None:
        self.chance, self.rate, self.is_on = random.Random(seed), rate, False
        self.done: collections.Counter[str] = collections.Counter()

    def __str__(self) -> str:
        return ", ".join(f"{harm} {self.done[harm]}" for harm in HARMS)

    async def pass_on(
        self, source: asyncio.StreamReader, sink: asyncio.StreamWriter, harms: list[str]
    ) -> None:
        while data := await source.read(1 << 16):
            if not self.is_on or self.chance.random() > self.rate:
                sink.write(data)
                continue
            harm, at = self.chance.choice(harms), self.chance.randrange(len(data))
            self.done[harm] += 1
            if harm == "garble":
                # Zeros, since nothing but TLS can tell other words from the right ones.
                sink.write(data[:at] + bytes(len(data[at : at + 8])) + data[at + 8 :])
                continue
            sink.write(data[:at])
            if harm == "stall":
                await asyncio.Future()
            if harm == "reset":
                at_once = struct.pack("ii", 1, 0)
                sink.get_extra_info("socket").setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, at_once
                )
            return

    @contextlib.asynccontextmanager
    async def before(self, url: str) -> AsyncIterator[str]:
        mock = urlsplit(url)
        # The gateway's client skips an event that it cannot read, and leaves the rest to TLS.
        harms = [harm for harm in HARMS if (harm, mock.scheme) != ("garble", "ws")]

        async def answer(replies: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with contextlib.closing(writer), contextlib.suppress(OSError):
                await self.pass_on(replies, writer, harms)

        async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
                replies, requests = await asyncio.open_connection(mock.hostname, mock.port)
                back = asyncio.create_task(answer(replies, writer))
                with contextlib.closing(requests), contextlib.ExitStack() as stack:
                    stack.callback(back.cancel)
                    while data := await reader.read(1 << 16):
                        requests.write(data)

        server = await asyncio.start_server(converse, "127.0.0.1", 0)
        with contextlib.closing(server):
            yield f"{mock.scheme}://127.0.0.1:{server.sockets[0].getsockname()[1]}"


async def provider(options: Options) -> str:
    """A run may fail when every retry is harmed. It may not hang, or give a wrong answer."""
    chaos, failed, runs = Chaos(options.seed, 0.3), list[str](), 6 if options.quick else 100
    config = "[retry]\nrate_limit_waits_s = [0, 0, 0]\ntimeout_wait_s = 0"
    keys = "first_token_timeout_s = 1.5\nprogress_timeout_s = 1.5"
    async with rig(options, config, via=chaos.before, provider_keys=keys) as it:

        async def client(letter: str) -> None:
            for name in (f"{letter}{number}" for number in range(runs)):
                run = await it.reaches(await it.begin(name, "command"))
                if run["status"] == "failed":
                    require(run["error"]["code"] == "provider", f"{run}")
                    require(it.effects()[name] <= 1, f"{name} ran twice")
                    failed.append(name)
                else:
                    require(run["text"] == answer_to(name), f"a wrong answer: {run['text']!r}")
                    it.ran_once(name)

        chaos.is_on = True
        await asyncio.gather(*map(client, "abcd"))
        chaos.is_on = False
        await it.turn("calm")
    return f"{4 * runs} runs, of which {len(failed)} failed and said why ({chaos})"


async def platform(make: Callable[[], chat.Platform], options: Options) -> str:
    """A message whose receipt was lost is sent again, so an answer may show twice."""
    chaos, mock, names = Chaos(options.seed, 0.2), make(), list[str]()
    keys = "timeout_s = 2\nretry_wait_s = 0.02\nmessage_interval_s = 0.05"
    async with (
        chats.running(mock, chaos.before, keys) as (config, env),
        rig(options, config, env) as it,
    ):

        async def person(user: int, turns: int) -> None:
            for _ in range(turns):
                # The turn under way when the time is up must be answered once there is calm.
                if names and turns > 1 and not chaos.is_on:
                    return
                names.append(name := f"turn{len(names)}")
                mock.post(chat.FIRST_USER + user, f"order:{name}:answer")
                await chats.is_answered(mock, name)
                await asyncio.sleep(0.1)

        async def storm() -> None:
            await asyncio.sleep(4 if options.quick else 60)
            chaos.is_on = False

        await mock.connected.wait()
        await asyncio.gather(*(person(user, 1) for user in range(4)))
        chaos.is_on = True
        await asyncio.gather(storm(), *(person(user, 1000) for user in range(4)))
        twice = [name for name in names if it.model.asked[name] != 1]
        require(not twice, f"run more than once: {twice}")
    doubled = sum(chats.times_shown(mock, answer_to(name)) > 1 for name in names)
    return f"{len(names)} messages ran once each, {doubled} answers showed twice ({chaos})"


CASES = [
    Case("Bad wire, to a provider", provider),
    Case("Bad wire, to Telegram", functools.partial(platform, chat.Telegram)),
    Case("Bad wire, to Discord", functools.partial(platform, chats.Discord)),
]
