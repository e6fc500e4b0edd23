"""The UI's first frame, what `errand ask` adds to a turn, and a key's echo while a reply streams."""

import asyncio
import contextlib
import fcntl
import json
import os
import struct
import termios
import time
from collections.abc import AsyncIterator

import harness
from harness import Daemon, Exchange, Table
from provider import DONE, event, list_models

FRAME_END = b"\x1b[?2026l"
# None of these is in the reply or in the UI's own words.
KEYS = "αβγδεζηθικλμνξπρστυφχψω"
LINES_A_SECOND = 200


def section(number: int) -> str:
    """Ten lines of prose, a list and code."""
    return (
        f"Part {number} has **bold** words, `code` and 漢字, and runs on for long enough to wrap "
        "on a screen that is no more than one hundred and twenty columns wide.\n\n"
        "- one\n- two\n\n```python\nfor item in items:\n    print(item)\n```\n\n"
    )


class Model:
    """Answers at once, but for "stream": that gets `lines` lines, and more until it is cancelled."""

    def __init__(self, lines: int) -> None:
        self.lines = lines

    async def handle(self, exchange: Exchange) -> None:
        if exchange.method == "GET":
            return list_models(exchange)
        exchange.begin()
        if json.loads(exchange.body)["messages"][-1]["content"].endswith("stream"):
            for number in range(self.lines // 10):
                exchange.send(event(section(number)))
            exchange.send(event("Caught-up.\n\n"))
            while not exchange.writer.is_closing():
                for line in section(0).splitlines(keepends=True):
                    for word in line.split(" ")[:-1]:
                        exchange.send(event(word + " "))
                    exchange.send(event(line.split(" ")[-1]))
                    await exchange.writer.drain()
                    await asyncio.sleep(1 / LINES_A_SECOND)
        exchange.send(event("Hello.", "stop") + DONE)
        exchange.end()


class Screen:
    """The other end of the UI's terminal."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.unread = bytearray()
        self.arrived = asyncio.Event()

    def read(self) -> None:
        with contextlib.suppress(OSError):
            self.unread += os.read(self.descriptor, 1 << 16)
        self.arrived.set()

    def press(self, keys: str) -> None:
        os.write(self.descriptor, keys.encode())

    async def shows(self, text: str) -> None:
        """Returns at the end of the next frame that holds `text`."""
        for wanted in (text.encode(), FRAME_END):
            async with asyncio.timeout(40):
                while (found := self.unread.find(wanted)) < 0:
                    del self.unread[: -len(wanted)]
                    self.arrived.clear()
                    await self.arrived.wait()
            del self.unread[: found + len(wanted)]


@contextlib.asynccontextmanager
async def ui(errand: Daemon) -> AsyncIterator[Screen]:
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 120, 0, 0))
    process = await asyncio.create_subprocess_exec(
        errand.binary,
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        cwd=errand.work,
        env={**errand.env, "TERM": "xterm-256color"},
        start_new_session=True,
    )
    screen = Screen(ours)
    asyncio.get_running_loop().add_reader(ours, screen.read)
    try:
        yield screen
    finally:
        process.kill()
        await process.wait()
        asyncio.get_running_loop().remove_reader(ours)
        os.close(ours)
        os.close(theirs)


async def first_frames(errand: Daemon, count: int, table: Table) -> None:
    first, joined = [], []
    for _ in range(count):
        began = time.perf_counter()
        async with ui(errand) as screen:
            await screen.shows("Say what to do")
            first.append(time.perf_counter() - began)
            await screen.shows("mock/bench")
            joined.append(time.perf_counter() - began)
    table.row("Spawn to the first frame, median", f"{harness.median_ms(first):.1f} ms", "50 ms")
    table.row(
        "Spawn to the daemon's model on screen, median", f"{harness.median_ms(joined):.1f} ms"
    )


async def ask_overhead(errand: Daemon, count: int, table: Table) -> None:
    """The same turn by turns, through a connection that is open and through a new process."""
    direct, asked = [], []
    async with harness.connect(errand.url) as client:
        for _ in range(count):
            began = time.perf_counter()
            await client.call("POST", "/v1/send", {"content": "hi", "work_dir": str(errand.work)})
            between = time.perf_counter()
            process = await asyncio.create_subprocess_exec(
                errand.binary,
                "ask",
                "hi",
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                cwd=errand.work,
                env=errand.env,
            )
            answer, _ = await process.communicate()
            asked.append(time.perf_counter() - between)
            direct.append(between - began)
            if answer != b"Hello.\n":
                raise RuntimeError(f"errand ask said {answer!r}")
    added = harness.median_ms(asked) - harness.median_ms(direct)
    table.row("`errand ask` over the same turn by HTTP, medians", f"{added:.1f} ms", "10 ms")


async def echo(errand: Daemon, lines: int, count: int, table: Table) -> None:
    seconds = []
    async with ui(errand) as screen:
        await screen.shows("mock/bench")
        screen.press("stream\r")
        await screen.shows("Caught-up.")
        for number in range(count):
            key = KEYS[number % len(KEYS)]
            began = time.perf_counter()
            screen.press(key)
            await screen.shows(key)
            seconds.append(time.perf_counter() - began)
            screen.press("\x7f")
            await asyncio.sleep(0.023)
        # The reply is still arriving.
        screen.unread.clear()
        await screen.shows("Part 0")
    measure = f"A key's echo while a reply streams past {lines:,} lines"
    table.row(f"{measure}, median", f"{harness.median_ms(seconds):.1f} ms", "16 ms")
    table.row(f"{measure}, p99", f"{harness.percentile(seconds, 99) * 1000:.1f} ms", "16 ms")


async def main() -> None:
    options = harness.arguments(__doc__).parse_args()
    lines, count = (1000, 10) if options.quick else (10_000, 100)
    async with (
        harness.serve(Model(lines).handle) as url,
        harness.daemon(options.binary, harness.model("mock", url)) as errand,
    ):
        table = Table()
        await first_frames(errand, count // 2, table)
        await ask_overhead(errand, count, table)
        await echo(errand, lines, count * 3, table)


if __name__ == "__main__":
    asyncio.run(main())
