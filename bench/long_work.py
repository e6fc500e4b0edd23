#!/usr/bin/env python3
"""Times subagents, the decision model's checks, a long conversation and waiting schedules."""

import asyncio
import json
import time
from pathlib import Path

import harness
from harness import Client, Daemon, Exchange, Table, median_ms
from provider import calling, list_models, reply

SUMMARY = json.dumps({"key_decisions": ["Keep going."]})
SUBAGENT_S = 1.0
CHECK_S = 0.3
SKILL = "---\nname: tidy\ndescription: Tidies a folder.\n---\nTidy it.\n"
DECIDER = 'tier = "pass"\n[routing]\nselector = false\ndecision_model = "small/bench"\n'


class Models:
    """A main model that answers at once unless it is told to think, and a slow decision model."""

    def __init__(self) -> None:
        self.calls = self.checks = 0

    async def main(self, exchange: Exchange) -> None:
        if exchange.method != "POST":
            return list_models(exchange)
        self.calls += 1
        # Only the end is parsed, so that the mock's own time does not grow with the conversation.
        ending = exchange.body[exchange.body.rfind(b'"role"') :]
        if b'"tools"' not in exchange.body:
            return reply(exchange, SUMMARY)
        if b"Delegate it." in ending:
            return reply(exchange, calling(*[("subagents", {"task": "Think hard."})] * 8))
        if b"Think hard." in ending:
            await asyncio.sleep(SUBAGENT_S)
        return reply(exchange, "done")

    async def decider(self, exchange: Exchange) -> None:
        if exchange.method != "POST":
            return list_models(exchange)
        self.checks += 1
        await asyncio.sleep(CHECK_S)
        return reply(exchange, "none")


async def turns_ms(errand: Daemon, content: str, session: str | None = None) -> float:
    """The median of five."""
    return median_ms([(await errand.turn(content, session)).seconds for _ in range(5)])


async def subagents(table: Table, errand: Daemon, models: Models) -> None:
    alone, before = await turns_ms(errand, "Hello."), models.calls
    took = await turns_ms(errand, "Delegate it.")
    if models.calls - before != 5 * 10 or took < SUBAGENT_S * 1000:
        raise RuntimeError("the subagents did not all run")
    table.row("what 8 subagents on a 1 s model add to a run", f"{took - alone:,.0f} ms", "1,050 ms")


async def conversation(table: Table, errand: Daemon, turns: int) -> None:
    times = [(await errand.turn(f"This is turn {n}.", "long")).seconds for n in range(turns)]
    early, late = median_ms(times[10:30]), median_ms(times[-20:])
    table.row("turn 20 in a 16,000-token window", f"{early:.2f} ms")
    table.row(f"turn {turns:,}", f"{late:.2f} ms, {late / early:.2f}x", "1.2x")
    mean = sum(times[turns // 2 :]) / (turns - turns // 2) * 1000
    table.row("the mean of its second half, summaries included", f"{mean:.2f} ms")


async def checks(table: Table, errand: Daemon, models: Models) -> None:
    (errand.home / "skills" / "tidy").mkdir(parents=True)
    (errand.home / "skills" / "tidy" / "SKILL.md").write_text(SKILL)
    await errand.turn("Hello.", "checked")
    await errand.turn("/compact", "checked")
    before = models.checks
    took = await turns_ms(errand, "Go on.", "checked")
    if models.checks - before != 5 * 3:
        raise RuntimeError(f"{models.checks - before} checks were made in 5 turns")
    figure = f"{took:.0f} ms, {took / CHECK_S / 1000:.2f}x one"
    table.row(f"a turn with three checks of {CHECK_S * 1000:.0f} ms each", figure, "1x one")


async def start_ms(errand: Daemon) -> float:
    """Until the first answer from the database."""

    async def first(client: Client) -> None:
        await client.call("GET", "/v1/jobs")

    return median_ms([await errand.restart(first) for _ in range(9)])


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
    await errand.stop()
    full = await start_ms(errand), errand.memory_mib()
    table.row(
        f"start with {count:,} schedules", f"{full[0]:.1f} ms", f"{empty[0]:.1f} ms with none"
    )
    table.row("memory with them", f"{full[1]:.1f} MiB", f"{empty[1]:.1f} MiB with none")
    await asyncio.sleep(1)
    cpu, calls = errand.cpu_ms(), models.calls
    await asyncio.sleep(5)
    table.row("CPU in 5 s idle with them", f"{errand.cpu_ms() - cpu:.2f} ms", "none")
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
