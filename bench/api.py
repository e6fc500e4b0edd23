"""Listing and search with 100,000 messages stored, and memory with a subscriber that never reads."""

import asyncio
import contextlib
import itertools
import random
import sqlite3
import time
from pathlib import Path
from urllib.parse import quote

import harness
import provider
from harness import Client, Daemon, Exchange, Table

SEED_TEXT = "a-text-to-be-replaced"
COMMON = ["the", "of", "and", "to", "in", "that", "is", "for", "with", "this"]
HAN = [chr(0x4E00 + offset) for offset in range(2000)]


async def seed_model(exchange: Exchange) -> None:
    if exchange.method == "GET":
        return provider.list_models(exchange)
    provider.reply(exchange, SEED_TEXT, usage=provider.USAGE)


class Prose:
    """Messages of 10 to 90 words whose frequencies follow Zipf's law. One in ten is in Chinese."""

    def __init__(self) -> None:
        self.random = random.Random(1)
        letters = "etaoinshrdlucmfwyp"
        lengths = (self.random.randint(4, 10) for _ in range(30_000))
        self.words = COMMON + ["".join(self.random.choices(letters, k=n)) for n in lengths]
        self.weights = list(itertools.accumulate(1 / (n + 1) for n in range(len(self.words))))

    def message(self) -> str:
        count = self.random.randint(10, 90)
        if self.random.random() < 0.1:
            return "".join(self.random.choices(HAN, cum_weights=self.weights[: len(HAN)], k=count))
        return " ".join(self.random.choices(self.words, cum_weights=self.weights, k=count))


def fill(database: Path, turns_by_session: list[int], prose: Prose) -> None:
    """Copies the one turn that is stored, with other texts, while the daemon is stopped."""
    with contextlib.closing(sqlite3.connect(database)) as db, db:
        turn = [record for (record,) in db.execute("SELECT record FROM journal ORDER BY seq")]
        for number, turns in enumerate(turns_by_session):
            session = f"s{number}"
            db.execute(
                "INSERT INTO sessions (id, title, created_at, updated_at) VALUES (?, ?, ?, ?)",
                (session, prose.message()[:80], number, number),
            )
            for index in range(turns):
                texts = [prose.message(), *[prose.message()] * (len(turn) - 1)]
                rows = (
                    (session, seq, number, f"{session}-{index}", record.replace(SEED_TEXT, text))
                    for seq, (record, text) in enumerate(
                        zip(turn, texts, strict=True), index * len(turn) + 1
                    )
                )
                db.executemany("INSERT INTO journal VALUES (?, ?, ?, ?, ?)", rows)


async def seconds(client: Client, method: str, path: str) -> float:
    began = time.perf_counter()
    response = await client.request(method, path)
    await response.read()
    if response.status >= 300:
        raise RuntimeError(f"{method} {path} gave {response.status}")
    return time.perf_counter() - began


async def browsing(binary: Path, table: Table, messages: int) -> None:
    prose, long = Prose(), messages // 20
    async with (
        harness.serve(seed_model) as url,
        harness.daemon(binary, harness.model("mock", url)) as errand,
    ):
        async with harness.connect(errand.url) as client:
            await client.call("POST", "/v1/send", {"content": SEED_TEXT})
        await errand.kill()
        fill(errand.home / "errand.db", [long // 2] + [10] * ((messages - long) // 20), prose)
        await errand.start()
        async with harness.connect(errand.url) as client:
            first = await seconds(client, "GET", "/v1/search?q=the")
            table.row(f"Index {messages:,} messages, once", f"{first:.1f} s")
            searches = {
                "the commonest word": "the",
                "two common words": "that with",
                "a rare word": prose.words[20_000],
                "a common and a rare word": f"the {prose.words[20_000]}",
                "the beginning of a word": prose.words[50][:3],
                "a Chinese phrase": HAN[0] + HAN[1] + HAN[2],
                "a word that is nowhere": "zzzzzz",
            }
            paths = {
                "List sessions": "/v1/sessions",
                f"Last 100 events of {long:,} messages": "/v1/sessions/s0/history?limit=100",
                **{f"Search {what}": f"/v1/search?q={quote(q)}" for what, q in searches.items()},
            }
            for measure, path in paths.items():
                samples = [await seconds(client, "GET", path) for _ in range(15)]
                table.row(measure, f"{harness.median_ms(samples):.1f} ms", "20 ms")
            for session, size in (("s1", 20), ("s0", long)):
                erased = await seconds(client, "DELETE", f"/v1/sessions/{session}")
                table.row(f"Erase a session of {size:,} messages", f"{erased * 1000:.0f} ms")


async def peak_mib(errand: Daemon, turns: int, subscribers: int) -> float:
    async with contextlib.AsyncExitStack() as stack:
        client = await stack.enter_async_context(harness.connect(errand.url))
        session = (await client.call("POST", "/v1/sessions", {}))["id"]
        for _ in range(subscribers):
            stalled = await stack.enter_async_context(harness.connect(errand.url))
            await stalled.request("GET", f"/v1/sessions/{session}/events")
            stalled.stop_reading()
        for _ in range(turns):
            await client.call("POST", "/v1/send", {"content": "more", "session_id": session})
        return errand.memory_mib("VmHWM")


async def stalling(binary: Path, table: Table, turns: int) -> None:
    """A refused exchange is left out of the conversation, so only a queue could grow."""
    size = 256 << 10

    async def refuse(exchange: Exchange) -> None:
        if exchange.method == "GET":
            return provider.list_models(exchange)
        provider.reply(exchange, "x" * size, "content_filter", usage=provider.USAGE)

    async def peak(count: int, subscribers: int) -> float:
        async with harness.daemon(binary, harness.model("mock", url)) as errand:
            return await peak_mib(errand, count, subscribers)

    async with harness.serve(refuse) as url:
        for count in (turns, turns * 10):
            extra = await peak(count, 1) - await peak(count, 0)
            measure = (
                f"Memory for a subscriber that never reads, {count * size >> 20} MiB of replies"
            )
            table.row(measure, f"{extra:.1f} MiB", "bounded")


async def main() -> None:
    options, table = harness.arguments(__doc__).parse_args(), Table()
    await browsing(options.binary, table, 2000 if options.quick else 100_000)
    await stalling(options.binary, table, 4 if options.quick else 40)


if __name__ == "__main__":
    asyncio.run(main())
