#!/usr/bin/env python3
"""Times tools through the daemon, on a model that answers at once."""

import asyncio
import json
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import harness
import provider
from harness import Daemon, Exchange, Table, median_ms

Call = tuple[str, dict[str, Any]]
CONFIG = '[network]\nallow_private = ["127.0.0.1"]\n'


async def mock(exchange: Exchange) -> None:
    """Serves pages of `/page/PARAGRAPHS`, and makes the calls that a message's last line lists."""
    if exchange.path.startswith("/page/"):
        paragraph = '<p>Some <b>words</b>, a <a href="/next">link</a>, and more of the text.</p>\n'
        page = f"<title>A page</title><article>{paragraph * int(exchange.path[6:])}</article>"
        return exchange.respond(page.encode(), kind="text/html")
    if exchange.method == "GET":
        return provider.list_models(exchange)
    request = json.loads(exchange.body)
    last = request["messages"][-1]
    line = last["content"].rsplit("\n", 1)[-1]
    if last["role"] == "user" and line.startswith("[["):
        return provider.reply(exchange, provider.calling(*json.loads(line)))
    provider.reply(exchange, last["content"][:2000] if last["role"] == "tool" else "done")


class Bench:
    def __init__(self, errand: Daemon, scale: int) -> None:
        self.errand, self.scale, self.table = errand, scale, Table()

    async def turn(self, content: str, expected: str) -> float:
        done = await self.errand.turn(content, permissions="allow_all")
        harness.require(expected in done.run["text"], f"expected {expected!r}: {done.run}")
        return done.seconds

    async def calls(self, calls: Sequence[Call], expected: str, times: int = 1) -> float:
        """Milliseconds for a whole turn with one round of calls."""
        return median_ms([await self.turn(json.dumps(calls), expected) for _ in range(times)])

    async def memory(self, measure: str, call: Call, expected: str) -> None:
        before = self.errand.memory_mib("VmHWM")
        took = await self.calls([call], expected)
        grown = self.errand.memory_mib("VmHWM") - before
        self.table.row(measure, f"+{grown:.1f} MiB, {took:.0f} ms", "20 MiB")

    async def large_output(self) -> None:
        lines = 10_000_000 // self.scale
        with (self.errand.work / "big.log").open("wb") as log:
            for _ in range(lines // 1000):
                log.write((b"x" * 99 + b"\n") * 1000)
        page = {"paths": ["big.log"], "offset": lines // 2, "limit": 20}
        size = f"{lines // 10_000:,} MB"
        await self.memory(f"a page from the middle of a {size} log", ("read_files", page), "xxx")
        command = {"argv": ["cat", "big.log"]}
        await self.memory(f"a command that prints {size}", ("run_command", command), "xxx")
        (self.errand.work / "big.log").unlink()

    async def command(self) -> None:
        bare = median_ms([timed(["true"]) for _ in range(30)])
        took = await self.calls([("run_command", {"argv": ["true"]})], "", 30)
        plain = median_ms([await self.turn("hi", "done") for _ in range(30)])
        measure = "what a sandboxed `true` adds to a turn, over a bare spawn"
        self.table.row(measure, f"{took - plain - bare:.1f} ms", "15 ms")

    async def search(self) -> None:
        files = 50_000 // self.scale
        for number in range(files):
            path = self.errand.work / "tree" / str(number // 100) / f"{number}.rs"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"fn item_{number}() {{}}\n" + "// An ordinary line of source.\n" * 60)
        pattern, tree = r"item_\d*777\b", str(self.errand.work / "tree")
        peer = median_ms([timed(["rg", pattern, tree]) for _ in range(5)])
        search = {"mode": "search", "pattern": pattern, "dir": "tree"}
        took = await self.calls([("find_files", search)], "777", 5)
        figure = f"{took:.0f} ms, {took / peer:.2f}x"
        self.table.row(f"searching {files:,} files, against ripgrep", figure, "1.3x")

    async def page(self, url: str) -> None:
        for paragraphs, size, target in (2_600, "0.2 MB", ""), (26_000, "2 MB", "150 ms"):
            fetch = ("fetch_page", {"url": f"{url}/page/{paragraphs}"})
            took = await self.calls([fetch], "words", 5)
            self.table.row(f"fetching and converting a {size} page", f"{took:.0f} ms", target)


def timed(argv: Sequence[str]) -> float:
    began = time.perf_counter()
    subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


async def main(binary: Path, scale: int) -> None:
    async with (
        harness.serve(mock) as url,
        harness.daemon(binary, harness.model("mock", url) + CONFIG) as errand,
    ):
        bench = Bench(errand, scale)
        await bench.command()
        await bench.large_output()
        await bench.search()
        await bench.page(url)


if __name__ == "__main__":
    options = harness.arguments(__doc__).parse_args()
    asyncio.run(main(options.binary, 10 if options.quick else 1))
