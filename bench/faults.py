"""Tries the daemon with a full disk, a locked or damaged database, a jumping clock and bad wires.

Linux only. It needs libfaketime, and runs itself in a mount namespace of its own, where each home
is a small tmpfs. Words after the options choose the cases whose names hold them.
"""

import asyncio
import os
import sys
import time
import traceback
from pathlib import Path

import harness
from faults_trial import clock, damage, outages, wires
from faults_trial.rig import Case, Options

INSIDE = "FAULTS_TRIAL_HAS_ITS_MOUNTS"
AT_ONCE = 6
CASE_LIMIT_S = 300


async def attempt(case: Case, options: Options, turns: asyncio.Semaphore) -> bool:
    async with turns:
        began, verdict = time.perf_counter(), "held"
        try:
            async with asyncio.timeout(CASE_LIMIT_S):
                verdict += f": {note}" if (note := await case.run(options)) else ""
        except Exception as error:  # noqa: BLE001 - it is that case's result
            traceback.print_exc()
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            verdict = f"FAILED: {error!r:.300}"
        print(f"| {case.name} | {verdict} | {time.perf_counter() - began:.1f} |", flush=True)
        return verdict.startswith("held")


async def main(options: Options, words: list[str]) -> bool:
    cases = [
        case
        for part in (clock, wires, outages, damage)
        for case in part.CASES
        if (case.is_quick or not options.quick) and all(word in case.name for word in words)
    ]
    harness.require(cases, "no case has such a name")
    print("| Fault | Result | Seconds |\n|---|---|---:|")
    turns = asyncio.Semaphore(AT_ONCE)
    return all(await asyncio.gather(*(attempt(case, options, turns) for case in cases)))


if __name__ == "__main__":
    parser = harness.arguments(__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("words", nargs="*")
    given = parser.parse_args()
    if INSIDE not in os.environ:
        unshare = ["unshare", "--mount", *["--map-root-user"] * (os.geteuid() != 0)]
        again = [*unshare, sys.executable, "-B", str(Path(__file__)), *sys.argv[1:]]
        os.execvpe("unshare", again, {**os.environ, INSIDE: "1"})
    sys.exit(not asyncio.run(main(Options(given.binary, given.quick, given.seed), given.words)))
