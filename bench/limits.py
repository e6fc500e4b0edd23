"""Holds the product to the figures in docs/limits.md, under a cap on memory and time. Linux only.

At a limit a request must work, and one past it must be refused in words that name the limit. Absurd
input must get its answer too. After each case the daemon must still answer a message.
"""

import asyncio
import math
import re
import resource
import sys
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import harness
import limits_trial.rig
from harness import require
from limits_trial.cases import ABSURD, CONSTANTS, EDGES, Absurd, Edge
from limits_trial.rig import Rig

ROOT = Path(__file__).resolve().parent.parent
MEMORY_CAP = 1 << 30
SIZES = {"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "MB": 10**6}


@dataclass
class Figure:
    """As the page has it, such as "4 MiB"."""

    text: str
    value: int
    # What a refusal must hold, once its commas are gone.
    pattern: str


def figures(page: str) -> dict[str, Figure]:
    """By the first cell of each row."""
    found = {}
    rows = re.findall(r"(?m)^\| ([^|]+) \| (([\d,]+)(?: (\w+))?) \|", page)
    for what, text, digits, unit in rows:
        require(what not in found, f"the page has two rows for {what}")
        number = digits.replace(",", "")
        named = f"{number} {unit}" if unit in SIZES else number
        found[what] = Figure(text, int(number) * SIZES.get(unit, 1), rf"(?<!\d){named}(?!\d)")
    return found


def constant(place: str) -> int:
    """The value of `FILE NAME`: a product of numbers and of names in `mod.rs`, maybe shifted."""
    file, name = place.split()
    found = re.search(rf"\b{name}:(?:.*?[=(])?? ?(\d[\w. *<]*)", (ROOT / "src" / file).read_text())
    if not found:
        return 0
    product, _, shift = found[1].partition("<<")
    factors = (
        constant(f"{Path(file).with_name('mod.rs')} {it}") if it.isupper() else float(it)
        for it in product.split("*")
    )
    return int(math.prod(factors)) << int(shift or 0)


async def timed(attempt: Awaitable[str | None]) -> tuple[str | None, str]:
    began = time.perf_counter()
    return await attempt, f"{(time.perf_counter() - began) * 1000:,.0f} ms"


async def try_edge(edge: Edge, figure: Figure, rig: Rig) -> str:
    refusal = await edge.attempt(rig, figure.value)
    require(refusal is None, f"at the limit: {refusal}")
    refusal, took = await timed(edge.attempt(rig, figure.value + 1))
    require(refusal, "it works past the limit")
    is_named = re.search(edge.words or figure.pattern, str(refusal).replace(",", ""))
    require(is_named, f"the refusal does not name the limit: {refusal}")
    return took


async def try_absurd(case: Absurd, rig: Rig) -> str:
    refusal, took = await timed(case.attempt(rig))
    is_right = case.words in (refusal or "") if case.words else refusal is None
    require(is_right, f"wanted {case.words or 'a result'}, got {refusal}")
    return took


class Trial:
    def __init__(self, binary: Path, deadline_s: float) -> None:
        self.binary, self.deadline_s, self.faults = binary, deadline_s, 0
        print("| What | Limit | Answer past it | Peak memory | Outcome |\n|---|---:|---:|---:|---|")

    def row(self, what: str, limit: str, outcome: str, costs: str = " | ") -> None:
        print(f"| {what} | {limit} | {costs} | {outcome} |", flush=True)

    def fault(self, what: str, limit: str, why: str) -> None:
        self.faults += 1
        self.row(what, limit, f"FAULT: {' '.join(why.split())[:400]}")

    async def run(self, what: str, limit: str, case: Callable[[Rig], Awaitable[str]]) -> None:
        async with limits_trial.rig.running(self.binary) as rig:
            resource.prlimit(rig.errand.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
            try:
                async with asyncio.timeout(self.deadline_s):
                    took = await case(rig)
                    rig.replies.clear()
                    require(await rig.send(work_dir=None) is None, "no answer afterwards")
                log = rig.errand.log.read_text()
                require("panicked" not in log, log.partition("panicked")[2])
            except (RuntimeError, OSError, EOFError) as error:
                return self.fault(what, limit, f"{error!r} {rig.errand.log.read_text()[-150:]}")
            self.row(what, limit, "ok", f"{took} | {rig.errand.memory_mib('VmHWM'):.0f} MiB")


async def main(binary: Path, quick: bool, only: str) -> int:
    page = figures((ROOT / "docs/limits.md").read_text())
    # A debug build on a busy machine gets a deadline that only a hang would meet.
    trial = Trial(binary, 300 if quick else 45)
    for what in sorted((EDGES.keys() | CONSTANTS.keys()) - page.keys()):
        trial.fault(what, "", "the page has no such row")
    for what, figure in page.items():
        if only not in what:
            continue
        if edge := EDGES.get(what):
            if not (quick and (edge.is_slow or figure.value > 1 << 20)):
                await trial.run(what, figure.text, partial(try_edge, edge, figure))
        elif what not in CONSTANTS:
            trial.row(what, figure.text, "not checked")
        elif (value := constant(CONSTANTS[what])) == figure.value:
            trial.row(what, figure.text, "as in the source")
        else:
            trial.fault(what, figure.text, f"{CONSTANTS[what]} is {value or 'missing'}")
    for what, case in ABSURD.items():
        if only in what and not (quick and case.is_slow):
            await trial.run(what, "", partial(try_absurd, case))
    return trial.faults


if __name__ == "__main__":
    parser = harness.arguments(__doc__)
    parser.add_argument("--only", default="", help="just the cases whose name holds this")
    options = parser.parse_args()
    sys.exit(asyncio.run(main(options.binary, options.quick, options.only)) > 0)
