"""Writes build/hot-code.txt: the functions that a daemon runs every day, to be linked together.

Their names hold hashes of the compiler, the profile and the dependencies, so run it again when any
of those changes. It needs valgrind, and a binary with its symbols:

    cargo rustc --release --bin errand -- -C strip=none
    python3 bench/hot_code.py --binary target/release/errand
"""

import asyncio
import fnmatch
import re
import shlex
import subprocess
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

import chat
import harness
import provider
import scale
from harness import Daemon

LIST = Path(__file__).parent.parent / "build" / "hot-code.txt"
# The compilers' suffixes for a function's copies, which change with every edit.
SUFFIX = re.compile(r"\.(llvm|part|isra|constprop|cold)\b.*")
# These choose their code by the processor or by the secrets to mask, so no one run shows all of it.
VARIED = ["_ZN6memchr*", "_ZN4sha2*", "_ZN11encoding_rs5ascii*", "_ZN*corasick..util..prefilter*"]


async def finish(errand: Daemon) -> None:
    await asyncio.sleep(2)
    await errand.stop()


async def answering(binary: Path) -> None:
    async with harness.serve(provider.Provider().serve) as url:
        config = (
            harness.model("mock", url)
            + 'context_window = 128000\n[network]\nallow_private = ["127.0.0.1"]\n'
        )
        async with harness.daemon(binary, config) as errand:
            async with harness.connect(errand.url) as client:
                await (await client.request("GET", "/healthz")).read()
            for _ in range(3):
                await errand.turn("hi", "s")
            await errand.turn("Say more.", "another")
            await finish(errand)


async def connected(binary: Path) -> None:
    model, platforms = provider.Provider(), [chat.Telegram(), chat.Discord()]
    async with scale.everything_on(binary, model, platforms) as errand:
        (errand.work / "a.txt").write_text("Some text.\n")
        for platform in platforms:
            read = provider.directive(platform.name, "read_files", [[{"paths": ["a.txt"]}]])
            await scale.post(platform, read, "done")
        await finish(errand)


async def functions_run(binary: Path, work: Callable[[Path], Awaitable[None]]) -> set[str]:
    with tempfile.TemporaryDirectory() as scratch:
        watched = Path(scratch) / "errand"
        options = f"--demangle=no --compress-strings=no --callgrind-out-file={scratch}/%p.out"
        watched.write_text(
            f'#!/bin/sh\nexec valgrind --tool=callgrind {options} {shlex.quote(str(binary))} "$@"\n'
        )
        watched.chmod(0o700)
        await work(watched)
        profiles = "".join(path.read_text() for path in Path(scratch).glob("*.out"))
    return set(re.findall(r"^fn=([^'\n]+)", profiles, re.MULTILINE))


def main(binary: Path) -> None:
    table = subprocess.check_output(["nm", "--defined-only", binary], text=True).splitlines()
    symbols = [(address, name) for address, _, name in map(str.split, table)]
    everything = {SUFFIX.sub("", name) for _, name in symbols}
    # The linker puts a function where it is first named, so none may be in two groups.
    listed = {name for pattern in VARIED for name in fnmatch.filter(everything, pattern)}
    groups = []
    for work in answering, connected:
        # Which paths a run takes depends on timing too.
        run = {name for _ in range(3) for name in asyncio.run(functions_run(binary, work))}
        addresses = {address for address, name in symbols if name in run}
        harness.require(addresses, "the binary has no symbols")
        # Identical functions are merged, and their section may bear the name of any.
        names = {SUFFIX.sub("", name) for address, name in symbols if address in addresses}
        groups.append("".join(f"{name}\n" for name in sorted(names - listed)))
        listed |= names
    LIST.write_text("".join(f"{pattern}\n" for pattern in VARIED) + "\n".join(groups))


if __name__ == "__main__":
    main(harness.arguments(__doc__).parse_args().binary)
