#!/usr/bin/env python3
"""Times subagents, the decision model's checks, a long conversation and waiting schedules."""

import asyncio
import json
import time
from pathlib import Path
from typing import Any

import harness
from harness import Client, Daemon, Exchange, Table, median_ms

SUMMARY = json.dumps({"key_decisions": ["Keep going."]})
SUBAGENT_S = 1.0
CHECK_S = 0.3
SKILL = "---\nname: tidy\ndescription: Tidies a folder.\n---\nTidy it.\n"
DECIDER = 'tier = "pass"\n[routing]\nselector = false\ndecision_model = "small/bench"\n'


def reply(exchange: Exchange, delta: dict[str, Any]) -> None:
    chunk = json.dumps({"choices": [{"delta": delta, "finish_reason": "stop"}]})
    exchange.respond(f"data: {chunk}\n\ndata: [DONE]\n\n".encode(), kind="text/event-stream")


class Models:
    """A main model that answers at once unless it is told to think, and a slow decision model."""

    def __init__(self) -> None:
        self.calls = self.checks = 0

    async def main(self, exchange: Exchange) -> None:
        if exchange.method != "POST":
            return exchange.respond(b'{"data": []}')
        self.calls += 1
        # Only the end is parsed, so that the mock's own time does not grow with the conversation.
        ending = exchange.body[exchange.body.rfind(b'"role"') :]
        if b'"tools"' not in exchange.body:
            return reply(exchange, {"content": SUMMARY})
        if b"Delegate it." in ending:
            call = {"name": "subagents", "arguments": json.dumps({"task": "Think hard."})}
            calls = [{"index": index, "function": call} for index in range(8)]
            return reply(exchange, {"tool_calls": calls})
        if b"Think hard." in ending:
            await asyncio.sleep(SUBAGENT_S)
        return reply(exchange, {"content": "done"})

    async def decider(self, exchange: Exchange) -> None:
        if exchange.method != "POST":
            return exchange.respond(b'{"data": []}')
        self.checks += 1
        await asyncio.sleep(CHECK_S)
        return reply(exchange, {"content": "none"})


async def turn(client: Client, errand: Daemon, content: str, session: str | None = None) -> float:
    body = {"content": content, "session_id": session, "work_dir": str(errand.work)}
    began = time.perf_counter()
    run = await client.call("POST", "/v1/send", body)
    took = time.perf_counter() - began
    if run["status"] != "done":
        raise RuntimeError(f"the run did not finish: {run}")
    return took


async def subagents(table: Table, errand: Daemon, models: Models) -> None:
    async with harness.connect(errand.url) as client:
        alone = median_ms([await turn(client, errand, "Hello.") for _ in range(5)])
        before = models.calls
        took = median_ms([await turn(client, errand, "Delegate it.") for _ in range(5)])
    if models.calls - before != 5 * 10 or took < SUBAGENT_S * 1000:
        raise RuntimeError("the subagents did not all run")
    table.row("what 8 subagents on a 1 s model add to a run", f"{took - alone:,.0f} ms", "1,050 ms")


async def conversation(table: Table, errand: Daemon, turns: int) -> None:
    async with harness.connect(errand.url) as client:
        times = [await turn(client, errand, f"This is turn {n}.", "long") for n in range(turns)]
    early, late = median_ms(times[10:30]), median_ms(times[-20:])
    table.row("turn 20 in a 16,000-token window", f"{early:.2f} ms")
    table.row(f"turn {turns:,}", f"{late:.2f} ms, {late / early:.2f}x", "1.2x")
    mean = sum(times[turns // 2 :]) / (turns - turns // 2) * 1000
    table.row("the mean of its second half, summaries included", f"{mean:.2f} ms")


async def checks(table: Table, errand: Daemon, models: Models) -> None:
    (errand.home / "skills" / "tidy").mkdir(parents=True)
    (errand.home / "skills" / "tidy" / "SKILL.md").write_text(SKILL)
    async with harness.connect(errand.url) as client:
        await turn(client, errand, "Hello.", "checked")
        await turn(client, errand, "/compact", "checked")
        before = models.checks
        took = median_ms([await turn(client, errand, "Go on.", "checked") for _ in range(5)])
    if models.checks - before != 5 * 3:
        raise RuntimeError(f"{models.checks - before} checks were made in 5 turns")
    figure = f"{took:.0f} ms, {took / CHECK_S / 1000:.2f}x one"
    table.row(f"a turn with three checks of {CHECK_S * 1000:.0f} ms each", figure, "1x one")


def cpu_ms(errand: Daemon) -> float:
    """Of all its threads that are alive. Linux only."""
    threads = Path(f"/proc/{errand.process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e6


async def start_ms(errand: Daemon) -> float:
    """Until the first answer from the database."""
    times = []
    for _ in range(9):
        await errand.kill()
        began = time.perf_counter()
        await errand.start()
        async with harness.connect(errand.url) as client:
            await client.call("GET", "/v1/jobs")
        times.append(time.perf_counter() - began)
    return median_ms(times)


async def schedules(table: Table, errand: Daemon, models: Models, count: int) -> None:
    month = (time.gmtime().tm_mon + 5) % 12 + 1

    async def create(numbers: range) -> None:
        async with harness.connect(errand.url) as client:
            for number in numbers:
                cron = f"{number % 60} {number % 24} {number % 28 + 1} {month} *"
                await client.call("POST", "/v1/schedules", {"cron": cron, "task": f"Task {number}"})

    empty = await start_ms(errand), errand.memory_mib()
    await asyncio.gather(*(create(range(first, count, 20)) for first in range(20)))
    # A clean stop, so that the starts below do not replay the log of all those writes.
    errand.process.terminate()
    await errand.process.wait()
    full = await start_ms(errand), errand.memory_mib()
    table.row(
        f"start with {count:,} schedules", f"{full[0]:.1f} ms", f"{empty[0]:.1f} ms with none"
    )
    table.row("memory with them", f"{full[1]:.1f} MiB", f"{empty[1]:.1f} MiB with none")
    await asyncio.sleep(1)
    cpu, calls = cpu_ms(errand), models.calls
    await asyncio.sleep(5)
    table.row("CPU in 5 s idle with them", f"{cpu_ms(errand) - cpu:.2f} ms", "none")
    table.row("model calls in that time", str(models.calls - calls), "0")


async def main(binary: Path, scale: int) -> None:
    models, table = Models(), Table()
    async with harness.serve(models.main) as url, harness.serve(models.decider) as small:
        config = harness.model("mock", url) + "context_window = 16000\n"
        async with harness.daemon(binary, config) as errand:
            await subagents(table, errand, models)
            await conversation(table, errand, 2000 // scale)
        async with harness.daemon(
            binary, config + harness.model("small", small) + DECIDER
        ) as errand:
            await checks(table, errand, models)
        async with harness.daemon(binary, config) as errand:
            await schedules(table, errand, models, 10_000 // scale)


if __name__ == "__main__":
    options = harness.arguments(__doc__).parse_args()
    asyncio.run(main(options.binary, 10 if options.quick else 1))
