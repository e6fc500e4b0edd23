"""Steady mixed work for a long time, after which the daemon must hold no more than it did early on.

New sessions come all the time, with plain turns, reads, edits, commands, long output, subagents,
questions, cancels, streams that are dropped, completions, chats and schedules. One session goes on
throughout, watched by a subscriber that never reads. Linux only.
"""

import asyncio
import collections
import contextlib
import itertools
import json
import random
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import chat
import harness
import long_work
import provider
from harness import Daemon, Exchange, Table, require
from provider import directive

PER_SECOND = 10
# Small, so that the soak reaches them.
KEPT_BYTES = 4 << 20
CONFIG = f"""context_window = 16000
[budget]
daily_tokens = 100_000_000_000
[limits]
saved_output_bytes = {KEPT_BYTES}
file_history_bytes = {KEPT_BYTES}
"""
CHATS = 20
SAMPLES = 120
# Under this, caches are still filling, and growth says nothing.
JUDGED_FROM_MINUTES = 3
PATIENCE_S = 120
# How often each kind of work comes.
MIX = {
    "plain": 30, "long": 15, "read": 15, "edit": 8, "command": 5, "spill": 2, "subagent": 4,
    "question": 4, "cancel": 4, "dropped": 4, "completion": 4, "chat": 3, "schedule": 1, "browse": 1,
}  # fmt: skip


async def model(exchange: Exchange) -> None:
    """As `provider.Provider`, but it keeps no log, and writes summaries."""
    if exchange.method == "POST" and b'"tools"' not in exchange.body:
        return provider.reply(exchange, long_work.SUMMARY)
    await provider.Provider().serve(exchange)


class Work:
    def __init__(self, errand: Daemon, telegram: chat.Telegram, chance: random.Random) -> None:
        self.errand, self.telegram, self.chance = errand, telegram, chance
        self.done: collections.Counter[str] = collections.Counter()
        self.chatting = asyncio.Lock()

    async def call(self, method: str, path: str, body: object = None) -> Any:
        async with harness.connect(self.errand.url) as client:
            return await client.call(method, path, body)

    def message(self, content: str, **fields: object) -> dict[str, object]:
        return {"content": content, "work_dir": str(self.errand.work), **fields}

    async def tool(self, name: str, tool: str, args: object) -> None:
        done = await self.errand.turn(directive(name, tool, [[args]]), permissions="allow_all")
        page = await self.call("GET", f"/v1/sessions/{done.run['session_id']}/messages")
        results = [it for it in page["messages"] if it["type"] == "tool_result"]
        require([it["is_error"] for it in results] == [False], f"{tool} gave {results}")

    async def ends(self, run: Any, status: str) -> None:
        run = await self.call("GET", f"/v1/runs/{run['run_id']}?wait=100")
        require(run["status"] == status, f"expected a run that is {status}: {run}")

    async def one(self, kind: str, name: str) -> None:
        write = {"mode": "write", "path": f"{name}.txt", "content": "A line of text.\n" * 300}
        match kind:
            case "plain":
                await self.errand.turn(directive(name, delay_ms=self.chance.randrange(500)))
            case "long":
                await self.errand.turn(f"{name} {'and some more words ' * 50}", "long")
            case "read":
                await self.tool(name, "read_files", {"paths": ["notes.txt"]})
            case "edit":
                await self.tool(name, "edit_file", write)
            case "command":
                await self.tool(name, "run_command", {"argv": ["wc", "notes.txt"]})
            case "spill":
                await self.tool(name, "run_command", {"argv": ["seq", "20000"]})
            case "subagent":
                await self.tool(name, "subagents", {"task": "Say that it is done."})
            case "question":
                body = self.message(directive(name, "edit_file", [[write]]))
                run = await self.call("POST", "/v1/send", body)
                path = f"/v1/pending/{run['pending'][0]['id']}"
                await self.ends(await self.call("POST", path, {"decision": "deny"}), "done")
            case "cancel":
                body = self.message(directive(name, "edit_file", [[write]], delay_ms=300))
                run = await self.call("POST", "/v1/send?wait=0", body)
                await asyncio.sleep(0.1)
                await self.call("POST", f"/v1/runs/{run['run_id']}/cancel")
                await self.ends(run, "cancelled")
            case "dropped":
                async with harness.connect(self.errand.url) as client:
                    body = self.message(directive(name, delay_ms=200), stream=True)
                    response = await client.request("POST", "/v1/send", body)
                    require(response.status == 200, f"a stream gave {response.status}")
            case "completion":
                body = {"model": "auto", "messages": [{"role": "user", "content": name}]}
                await self.call("POST", "/v1/chat/completions", body)
            case "chat":
                await self.chat(name)
            case "schedule":
                await self.schedule(name)
            case "browse":
                await self.call("GET", "/v1/sessions")
                await self.call("GET", "/v1/search?q=words")
        (self.errand.work / f"{name}.txt").unlink(missing_ok=True)
        self.done[kind] += 1

    async def chat(self, name: str) -> None:
        async with self.chatting:
            self.telegram.texts.clear()
            self.telegram.post(chat.FIRST_USER + self.chance.randrange(CHATS), name)
            while "done" not in self.telegram.texts.values():
                await asyncio.sleep(0.05)

    async def schedule(self, name: str) -> None:
        draft = {"at": "in 2s", "task": name, "work_dir": str(self.errand.work)}
        path = f"/v1/schedules/{(await self.call('POST', '/v1/schedules', draft))['id']}"
        while not (last := (await self.call("GET", path))["last"]) or last["status"] == "running":
            await asyncio.sleep(0.5)
        require(last["status"] == "done", f"a firing gave {last}")

    async def steadily(self, seconds: float) -> None:
        """Each kind comes once first. On a slow machine the pace drops, rather than work piling up."""
        began, room = time.monotonic(), asyncio.Semaphore(32)

        async def timed(kind: str, name: str) -> None:
            await asyncio.wait_for(self.one(kind, name), PATIENCE_S)
            room.release()

        async with asyncio.TaskGroup() as group:
            for number in itertools.count():
                if number >= len(MIX) and time.monotonic() - began > seconds:
                    break
                [drawn] = self.chance.choices(list(MIX), list(MIX.values()))
                await room.acquire()
                group.create_task(timed([*MIX, drawn][min(number, len(MIX))], f"w{number}"))
                await asyncio.sleep(1 / PER_SECOND)


def children(errand: Daemon) -> int:
    """Zombies too."""
    count = 0
    for listing in Path(f"/proc/{errand.process.pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            count += len(listing.read_text().split())
    return count


def mib(*files: Path) -> float:
    total = 0
    for file in files:
        with contextlib.suppress(FileNotFoundError):
            total += file.stat().st_size
    return total / (1 << 20)


def cpu_seconds(errand: Daemon) -> float:
    """With its threads that have ended, and its commands. Linux counts in hundredths."""
    fields = Path(f"/proc/{errand.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return sum(map(int, fields[11:15])) / 100


@dataclass
class Gauge:
    name: str
    read: Callable[[Daemon], float]
    # By how much the last quarter may lie above the second.
    slack: float


GAUGES = [
    # The allocator keeps each thread's peak, which creeps up by a few MiB before it settles.
    Gauge("memory, MiB", Daemon.memory_mib, 8),
    Gauge("of which heap and stacks", lambda errand: errand.memory_mib("RssAnon"), 8),
    Gauge("descriptors", Daemon.descriptors, 8),
    Gauge("threads", Daemon.threads, 4),
    Gauge("child processes", children, 1),
    # It is reused from 16 MiB on, and cut back from 32.
    Gauge("write-ahead log, MiB", lambda errand: mib(errand.home / "errand.db-wal"), 16),
    # It swings by what comes between two sweeps.
    Gauge("saved output, MiB", lambda errand: mib(*errand.home.glob("outputs/*/*.txt")), 12),
]


async def sample(errand: Daemon, seconds: float) -> list[list[float]]:
    """The readings of each gauge."""
    rows = []
    for _ in range(SAMPLES):
        await asyncio.sleep(seconds / SAMPLES)
        rows.append([gauge.read(errand) for gauge in GAUGES])
    return [list(readings) for readings in zip(*rows, strict=True)]


def report(table: Table, readings: list[list[float]], is_judged: bool) -> list[str]:
    """Gives the gauges that grew."""
    grown, quarter = [], SAMPLES // 4
    for gauge, values in zip(GAUGES, readings, strict=True):
        medians = [
            statistics.median(values[at : at + quarter]) for at in range(0, SAMPLES, quarter)
        ]
        most = medians[1] + gauge.slack
        figure = f"{', '.join(f'{median:.1f}' for median in medians)} (peak {max(values):.1f})"
        table.row(f"{gauge.name}: each quarter's median", figure, f"≤ {most:.1f}" * is_judged)
        grown += [gauge.name] * (is_judged and medians[3] > most)
    return grown


async def main(binary: Path, minutes: float, seed: int) -> None:
    telegram, seconds = chat.Telegram(), minutes * 60
    async with harness.serve(model) as model_url, telegram.running() as url:
        owners = json.dumps(list(range(chat.FIRST_USER, chat.FIRST_USER + CHATS)))
        config = harness.model("mock", model_url) + CONFIG
        config += f'[telegram]\napi_url = "{url}"\nowners = {owners}\n'
        async with (
            harness.daemon(binary, config, {"TELEGRAM_BOT_TOKEN": chat.TOKEN}) as errand,
            harness.connect(errand.url) as deaf,
        ):
            (errand.work / "notes.txt").write_text("A line of notes.\n" * 200)
            work = Work(errand, telegram, random.Random(seed))
            await deaf.turn("hi", session_id="long")
            await deaf.request("GET", "/v1/sessions/long/events")
            deaf.stop_reading()
            await work.call("POST", "/v1/schedules", {"cron": "* * * * *", "task": "Look around."})
            await asyncio.wait_for(telegram.connected.wait(), PATIENCE_S)
            _, readings = await asyncio.gather(work.steadily(seconds), sample(errand, seconds))
            table = Table()
            table.row(f"pieces of work in {minutes:g} minutes", f"{work.done.total():,}")
            table.row("CPU, of one core", f"{cpu_seconds(errand) / seconds:.0%}")
            table.row(
                "the database, which keeps every conversation",
                f"{mib(errand.home / 'errand.db'):.0f} MiB",
            )
            grown = report(table, readings, minutes >= JUDGED_FROM_MINUTES)
            errors = [line for line in errand.log.read_text().splitlines() if " ERROR " in line]
    require(not errors, f"the log has {errors[:3]}")
    require(not grown, f"these grew: {grown}")


if __name__ == "__main__":
    parser = harness.arguments(__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    asyncio.run(main(options.binary, 0.1 if options.quick else options.minutes, options.seed))
