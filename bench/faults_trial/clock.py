"""The cases of `faults.py` in which the wall clock jumps.

Monotonic timers are left alone, so a jump forward is also what a machine finds when it wakes.
"""

import asyncio
import contextlib
import functools
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from harness import require

from .rig import Case, Options, Rig, rig, until

HOUR = 3600
DAY = 24 * HOUR
YEARS = 1000 * DAY
# The scheduler looks at the clock every 10 s.
NOTICE_S = 12


class Clock:
    """The daemon's alone. It starts at ten past noon in UTC."""

    def __init__(self, file: Path) -> None:
        self.file, self.offset = file, 0
        self.jump(12 * HOUR + 600 - int(time.time()) % DAY)

    def jump(self, seconds: int) -> None:
        self.offset += seconds
        self.file.with_suffix(".new").write_text(f"{self.offset:+}\n")
        self.file.with_suffix(".new").replace(self.file)


@contextlib.asynccontextmanager
async def clocked(options: Options, config: str = "") -> AsyncIterator[tuple[Rig, Clock]]:
    libraries = list(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    require(libraries, "install libfaketime")
    with tempfile.TemporaryDirectory() as folder:
        clock = Clock(Path(folder) / "offset")
        env = {
            "LD_PRELOAD": str(libraries[0]),
            "FAKETIME_TIMESTAMP_FILE": str(clock.file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "NO_FAKE_STAT": "1",
            "TZ": "UTC",
        }
        async with rig(options, config, env) as it:
            try:
                yield it, clock
            finally:
                # libfaketime leaves files in /dev/shm unless the process exits by itself.
                await it.errand.stop()


async def waits(jump: int, options: Options) -> None:
    async with clocked(options, "[retry]\nrate_limit_waits_s = [2]") as (it, clock):
        it.model.refusals = {"waits": 429, "benched": 402}
        run = await it.begin("waits")

        async def has_notice() -> bool:
            return "Trying again" in str(await it.call("GET", "/v1/sessions/waits/history"))

        await until("the wait", has_notice)
        clock.jump(jump)
        await it.finishes(run, "waits")

        await it.reaches(await it.begin("benched"))
        require((await it.call("GET", "/v1/status"))["cooldowns"], "the model is not cooling")
        clock.jump(jump)
        require(not (await it.call("GET", "/v1/status"))["cooldowns"], "the model still cools")

        link = await it.call("POST", "/v1/auth/links")
        clock.jump(jump)
        status, _ = await it.request(
            "POST", "/v1/auth/session", {"code": link["url"].split("=")[-1]}
        )
        require(status == 401, f"a link from hours or years away gave {status}")


async def budget(options: Options) -> None:
    async with clocked(options, "[budget]\ndaily_tokens = 2500") as (it, clock):

        async def turns_left() -> int:
            for count in range(30):
                run = await it.reaches(await it.begin(f"turn{len(it.model.asked)}"))
                if run["status"] == "failed":
                    require(run["error"]["code"] == "budget", f"{run}")
                    return count
            raise RuntimeError("the cap does not hold")

        require(await turns_left(), "no turn fits the cap")
        for jump, is_new_day in [(-13 * HOUR, False), (YEARS, True), (-YEARS, False), (DAY, True)]:
            clock.jump(jump)
            require(bool(await turns_left()) == is_new_day, f"after a jump of {jump} s")
        clock.jump(DAY)
        await it.errand.stop()
        await it.errand.start()
        require(await turns_left(), "what a wrong clock has dated counts against today")


async def questions(options: Options) -> None:
    async with clocked(options) as (it, clock):
        run, question = await it.question("back")
        clock.jump(-YEARS)
        await it.call("POST", question, {"decision": "approve"})
        await it.finishes(run, "back")
        run, _ = await it.question("forward")
        clock.jump(DAY + HOUR)
        await it.finishes(run, "forward")
        require("expired" in str(it.model.results["forward"]), f"{it.model.results['forward']}")
        require(it.effects() == {"back": 1}, f"{it.effects()}")


async def daily(it: Rig) -> Any:
    return await it.call("POST", "/v1/schedules", {"reminder": "Tea", "cron": "0 16 * * *"})


async def suspend(options: Options) -> str:
    async with clocked(options) as (it, clock):
        schedule = await daily(it)
        clock.jump(4 * HOUR)
        woke = time.perf_counter()
        await it.has_fired(schedule)
        late = time.perf_counter() - woke
        require(options.quick or late < NOTICE_S, f"it fired {late:.0f} s after waking")
    return f"fired {late:.1f} s after waking"


async def schedules(options: Options) -> None:
    async with clocked(options) as (it, clock):
        schedule = await daily(it)
        for jump, fired in [(4 * HOUR, 1), (-3 * DAY, 1), (YEARS, 2), (-YEARS, 2), (DAY, 3)]:
            clock.jump(jump)
            await asyncio.sleep(NOTICE_S)
            firings = await it.firings(schedule)
            require(firings.count("done") == fired, f"after a jump of {jump} s: {firings}")


CASES = [
    Case("Clock, a question expires", questions, is_quick=False),
    Case("Clock, a schedule through jumps of days and years", schedules, is_quick=False),
    Case("Clock, a schedule comes due while the machine sleeps", suspend),
    *(
        Case(
            f"Clock, {name}: retry wait, cooldown and sign-in link",
            functools.partial(waits, jump),
            is_quick=jump == -YEARS,
        )
        for name, jump in [
            ("hours back", -3 * HOUR),
            ("years back", -YEARS),
            ("hours ahead", 3 * HOUR),
            ("years ahead", YEARS),
        ]
    ),
    Case("Clock, the daily budget", budget),
]
