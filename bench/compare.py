"""Errand beside each peer that is installed in $PEERS, on the same work, measured from outside.

Times are noisy: compare the columns of one run only.
"""

import asyncio
import itertools
import json
import statistics
import sys
import time
import traceback
from collections import defaultdict
from collections.abc import Awaitable, Callable
from pathlib import Path

import chart
import harness
import provider
import subject
from harness import require
from subject import Subject

Figures = dict[str, float]

PEERS = ["zeroclaw-tuned", "zeroclaw", "nanobot", "hermes", "openclaw"]
# The others take minutes for one run.
COMPILED = ["errand", "relay", "zeroclaw-tuned", "zeroclaw"]
# A cached input token costs about a tenth of a fresh one.
CACHE_READ_PRICE = 0.1
SCENARIO_LIMIT_S = 180

START = "Spawn to first answer, ms"
IDLE = "Idle memory, MiB"
GREETING = 'Bytes sent for "hi"'
TURN = "A plain turn, ms"
ROUND = "A tool round in a run of 40, ms"
FANOUT = "8 fetches of 200 ms, ms over 200"
FRESH = "20 turns, fresh KiB"
BILLED = "20 turns, billed KiB"
RATE = "Turns a second, 16 clients"
CPU = "CPU per turn, ms"
CROWD = "200 sessions, ms over 1 s"
PEAK = "200 sessions, peak MiB"

# How many times better than the best peer Errand aims to be.
GOALS = {START: 2, IDLE: 3, GREETING: 3.5, TURN: 4, ROUND: 5, FANOUT: 5, FRESH: 2, BILLED: 2}
GOALS |= {RATE: 10, CPU: 10, CROWD: 10, PEAK: 5}


async def start(daemon: Subject) -> Figures:
    await daemon.turn("s", "hi")
    first_answer = (time.perf_counter() - daemon.began) * 1000
    await asyncio.sleep(2)
    sent = sum(request["bytes"] for request in await daemon.provider.requests())
    return {START: first_answer, IDLE: daemon.memory_mib(), GREETING: sent}


async def turn(daemon: Subject) -> Figures:
    await daemon.turn("warm", "hi")
    times = [await daemon.turn(f"s{index // 5}", f"note{index}x") for index in range(30)]
    bodies = map(json.dumps, await daemon.provider.requests())
    require(any("note25x" in body and "note29x" in body for body in bodies), "history was lost")
    return {TURN: statistics.median(times)}


async def require_sent(daemon: Subject, *texts: str) -> None:
    last = json.dumps((await daemon.provider.requests())[-3:])
    require(all(text in last for text in texts), "a tool's result never reached the provider")


async def loop(daemon: Subject) -> Figures:
    rounds = [[path] for path in daemon.write_files(40, 1000)]
    await daemon.tool_turn("warm", "read_tool", rounds[:1])
    times = [await daemon.tool_turn(f"s{repeat}", "read_tool", rounds) for repeat in range(3)]
    await require_sent(daemon, "mark39x")
    return {ROUND: statistics.median(times) / (len(rounds) + 1)}


async def fanout(daemon: Subject) -> Figures:
    if "fetch_tool" not in daemon.spec:
        return {}
    times = []
    for repeat in range(3):
        urls = [f"{daemon.provider.url}/slow/200/p{repeat}{n}" for n in range(8)]
        times.append(await daemon.tool_turn(f"s{repeat}", "fetch_tool", [urls]))
    await require_sent(daemon, *(f"page /slow/200/p2{n}" for n in range(8)))
    return {FANOUT: statistics.median(times) - 200}


async def cache(daemon: Subject) -> Figures:
    """What a provider with a prefix cache would bill for a working session."""
    for path in daemon.write_files(20, 2000):
        await daemon.tool_turn("s", "read_tool", [[path]])
        await asyncio.sleep(0.1)
    await require_sent(daemon, "mark19x")
    cached, total = provider.cached_of([it["body"] for it in await daemon.provider.requests()])
    fresh = total - cached
    return {FRESH: fresh / 1024, BILLED: (fresh + cached * CACHE_READ_PRICE) / 1024}


async def throughput(daemon: Subject) -> Figures:
    await daemon.turn("warm", "hi")
    await daemon.provider.reset(keep_bodies=False)
    cpu, began = daemon.cpu_ms(), time.perf_counter()

    async def client(index: int) -> int:
        done = 0
        while time.perf_counter() - began < 10:
            await daemon.turn(f"c{index}-{done // 5}", f"message {done}")
            done += 1
        return done

    turns = sum(await asyncio.gather(*map(client, range(16))))
    figures = {RATE: turns / (time.perf_counter() - began), CPU: (daemon.cpu_ms() - cpu) / turns}
    require(len(await daemon.provider.requests()) >= turns, "a turn never reached the provider")
    return figures


async def crowd(daemon: Subject) -> Figures:
    await daemon.turn("warm", "hi")
    await daemon.provider.reset(keep_bodies=False)
    turns = (daemon.turn(f"c{n}", provider.directive(f"c{n}", delay_ms=1000)) for n in range(200))
    return {CROWD: max(await asyncio.gather(*turns)) - 1000, PEAK: daemon.memory_mib("VmHWM")}


SCENARIOS: dict[str, Callable[[Subject], Awaitable[Figures]]] = {
    scenario.__name__: scenario
    for scenario in (start, turn, loop, fanout, cache, throughput, crowd)
}


def lead(row: str, ours: float, limit: float, peers: list[float]) -> float:
    """How many times better than the best peer. The conversation's own bytes count for nobody."""
    if row == RATE:
        return ours / max(peers)
    floor = limit if row in (FRESH, BILLED) else 0
    return (min(peers) - floor) / (ours - floor)


def report(names: dict[str, str], results: dict[str, Figures]) -> dict[str, tuple[float, float]]:
    """Prints the table, with a missed goal in bold, and gives each row's lead and goal."""
    print("| | Lead | Goal | " + " | ".join(names.values()) + " |")
    print("|---|" + "---:|" * (len(names) + 2))
    leads = {}
    for row, goal in GOALS.items():
        figures = {name: results[name][row] for name in names if row in results[name]}
        peers, shown = [figures[name] for name in PEERS if name in figures], "-"
        if peers and {"errand", "relay"} <= figures.keys():
            times = lead(row, figures["errand"], figures["relay"], peers)
            leads[row] = times, goal
            shown = f"{times:.1f}x" if times >= goal else f"**{times:.1f}x**"
        cells = (chart.number(figures[name]) if name in figures else "-" for name in names)
        print(f"| {row} | {shown} | {goal}x | " + " | ".join(cells) + " |")
    return leads


async def main() -> bool:
    """Whether every scenario ran."""
    parser = harness.arguments(__doc__)
    parser.add_argument("--subjects", nargs="+", default=["errand", "relay", *PEERS])
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument(
        "--runs", type=int, default=1, help="of the compiled subjects, for a median"
    )
    parser.add_argument("--chart", type=Path, help="where to draw the leads, as SVG")
    options = parser.parse_args()
    specs = {name: subject.load(name, options.binary) for name in options.subjects}
    specs = {name: spec for name, spec in specs.items() if subject.is_installed(spec)}
    samples: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in specs}
    has_failed = False
    async with provider.running() as remote:
        for run, scenario, name in itertools.product(range(options.runs), options.only, specs):
            if run == 0 or name in COMPILED:
                spec = specs[name]
                print(scenario, name, file=sys.stderr)
                try:
                    async with (
                        asyncio.timeout(SCENARIO_LIMIT_S),
                        subject.started(spec, remote) as it,
                    ):
                        for row, figure in (await SCENARIOS[scenario](it)).items():
                            samples[name][row].append(figure)
                except (RuntimeError, OSError, asyncio.IncompleteReadError):
                    traceback.print_exc(limit=0)
                    has_failed = True
    medians = {
        name: {row: statistics.median(figures) for row, figures in rows.items()}
        for name, rows in samples.items()
    }
    leads = report({name: spec["name"] for name, spec in specs.items()}, medians)
    if options.chart:
        options.chart.write_text(chart.leads(leads))
    return not has_failed


if __name__ == "__main__":
    sys.exit(0 if asyncio.run(main()) else 1)
