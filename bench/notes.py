"""Note search over 100,000 notes, through the API, and what skills and notes add to a turn."""

import asyncio
import functools
import itertools
import random
import sqlite3
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

import harness
import provider

WORDS = [f"word{number}x" for number in range(30_000)]
HAN = [chr(0x4E00 + number) for number in range(3000)]
QUERIES = {
    "a rare word": WORDS[20_000],
    "the commonest word": WORDS[0],
    "the two commonest words": f"{WORDS[0]} {WORDS[1]}",
    "a question of eight words": " ".join(WORDS[n] for n in (0, 1, 3, 8, 40, 300, 2000, 9000)),
    "Chinese, six characters": "".join(HAN[n] for n in (0, 1, 5, 30, 2, 400)),
}


def fill(database: Path, count: int) -> None:
    """Notes of 25 words, as frequent as Zipf's law has them. Each fifth note is in Han characters.

    They are written straight to the database, since one request each would take minutes.
    """
    chance = random.Random(1)
    zipf = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
    english, chinese = (WORDS, zipf, " "), (HAN, zipf[: len(HAN)], "")
    with closing(sqlite3.connect(database)) as db, db:
        for number in range(1, count + 1):
            words, weights, gap = chinese if number % 5 == 0 else english
            chosen = chance.choices(words, cum_weights=weights, k=25)
            db.execute("INSERT INTO notes VALUES (?, ?, 0, 0, 0)", (number, gap.join(chosen)))
            db.execute(
                "INSERT INTO note_words (rowid, text) VALUES (?, ?)", (number, " ".join(chosen))
            )


async def median(work: Callable[[], Awaitable[object]], times: int) -> float:
    """In milliseconds."""
    seconds = []
    for _ in range(times):
        began = time.perf_counter()
        await work()
        seconds.append(time.perf_counter() - began)
    return harness.median_ms(seconds)


async def reply(exchange: harness.Exchange) -> None:
    provider.reply(exchange, "Hello.")


async def main() -> None:
    options = harness.arguments(__doc__).parse_args()
    count, times = (2000, 10) if options.quick else (100_000, 100)
    table = harness.Table()
    async with (
        harness.serve(reply) as url,
        harness.daemon(options.binary, harness.model("mock", url)) as errand,
    ):
        await errand.kill()
        fill(errand.home / "errand.db", count)
        await errand.start()
        async with harness.connect(errand.url) as client:

            async def search(query: str) -> None:
                page = await client.call("GET", f"/v1/notes?{urlencode({'q': query, 'limit': 10})}")
                assert page["notes"], query

            turn = functools.partial(client.turn, "hi")
            await client.call("POST", "/v1/notes", {"text": WORDS[20_000]})
            for name, query in QUERIES.items():
                taken = await median(functools.partial(search, query), times)
                table.row(f"Search of {count:,} notes: {name}", f"{taken:.2f} ms", "10 ms")

            table.row("A first turn with no skills", f"{await median(turn, times):.2f} ms")
            for number in range(50):
                text = f"---\ndescription: {'Does a thing. ' * 20}\n---\nSteps."
                await client.call("PUT", f"/v1/skills/skill-{number}", {"text": text})
                await client.call("POST", "/v1/notes", {"text": f"Fact {number}", "pinned": True})
            taken = await median(turn, times)
            table.row("The same with 50 skills and 50 pinned notes", f"{taken:.2f} ms")


if __name__ == "__main__":
    asyncio.run(main())
