"""The daemon through its lives: starting it, killing it, reaching it, and finding its orphans.

Linux only. The trial makes itself a subreaper, so whatever outlives a daemon becomes its child.
"""

import asyncio
import contextlib
import ctypes
import json
import os
import signal
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import harness
from harness import Daemon, Headers

from .ledger import PATIENCE_S, Ledger

PR_SET_CHILD_SUBREAPER = 36
# How a connection to a daemon ends with it. A chunk's length that is cut off is a ValueError.
GONE = (OSError, asyncio.IncompleteReadError, ValueError)


def is_alive(pid: int) -> bool:
    """Its main thread is a zombie before the others have let go of the lock and the sockets."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()
    except OSError:
        return False
    state, threads = fields[0], int(fields[17])
    return state not in "ZX" or threads > 1


class Terminal:
    """A connection to the Unix socket."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    def send(self, request: object) -> None:
        self.writer.write(json.dumps(request).encode() + b"\n")

    async def next(self) -> Any:
        return json.loads(await self.reader.readuntil())


class Victim:
    def __init__(self, errand: Daemon, ledger: Ledger) -> None:
        harness.require(ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1) == 0, "no subreaper")
        self.errand, self.ledger, self.pid = errand, ledger, errand.process.pid
        self.is_up, self.start_s = asyncio.Event(), 0.02
        self.is_up.set()
        # The children that asyncio waits for, and how many more are on their way.
        self.spawned, self.spawning = [errand.process], 0

    async def spawn(self, *args: str) -> asyncio.subprocess.Process:
        """Runs the binary with no terminal."""
        self.spawning += 1
        process = await asyncio.create_subprocess_exec(
            self.errand.binary,
            *args,
            env=self.errand.env,
            cwd=self.errand.work,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
        self.spawning -= 1
        self.spawned = [it for it in self.spawned if it.returncode is None] + [process]
        return process

    async def start(self) -> None:
        """Returns once a daemon is ready, which may be one that `errand ask` has started."""
        async with asyncio.timeout(PATIENCE_S):
            while not self.is_up.is_set():
                began, process = time.perf_counter(), await self.spawn("serve", "--quiet")
                assert process.stdout and process.stderr
                if line := (await process.stdout.readline()).decode():
                    self.start_s = time.perf_counter() - began
                    self.found(process.pid, line.removeprefix(harness.READY).strip())
                    return
                said = await process.stderr.read()
                harness.require(b"already running" in said, f"the daemon did not start: {said!r}")
                with contextlib.suppress(*GONE):
                    async with self.terminal() as terminal:
                        terminal.send("status")
                        status = (await terminal.next())["status"]
                    self.ledger.counts["daemons that `errand ask` started"] += 1
                    self.found(status["pid"], status["url"])

    def found(self, pid: int, url: str) -> None:
        self.pid, self.errand.url = pid, url
        self.is_up.set()

    async def kill(self) -> None:
        self.is_up.clear()
        harness.require(is_alive(self.pid), "the daemon died by itself")
        self.ledger.signalled += 1
        os.kill(self.pid, signal.SIGKILL)
        await self.bury(self.pid)

    async def kill_while_starting(self) -> bool:
        """False if it hit no daemon, since another had the home."""
        process = await self.spawn("serve", "--quiet")
        await asyncio.sleep(self.ledger.chance.random() * self.start_s)
        holder = int((self.errand.home / "errand.lock").read_text() or process.pid)
        if holder != process.pid and is_alive(holder):
            await process.wait()
            return False
        self.ledger.signalled += 1
        with contextlib.suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGKILL)
        if await process.wait() != -signal.SIGKILL:
            self.ledger.signalled -= 1
            return False
        await self.bury(process.pid)
        return True

    async def bury(self, pid: int) -> None:
        while is_alive(pid):
            await asyncio.sleep(0.001)
        # The turns of the loop that a mock needs to accept a connection and read its request.
        for _ in range(20):
            await asyncio.sleep(0)
        self.ledger.buried += 1
        self.orphans()
        self.ledger.changed()

    def orphans(self) -> list[int]:
        """Those that are alive. The others are reaped."""
        ours = {it.pid for it in self.spawned if it.returncode is None}
        listed = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
        adopted = [pid for pid in map(int, listed) if pid not in ours]
        if not self.spawning:
            adopted = [pid for pid in adopted if os.waitpid(pid, os.WNOHANG)[0] == 0]
        return [pid for pid in adopted if pid != self.pid or not self.is_up.is_set()]

    async def end_all(self) -> None:
        """Ends every process that the trial has started, and then all that those leave to it."""
        self.is_up.clear()
        self.spawning = 0
        while left := [it.pid for it in self.spawned if it.returncode is None] or self.orphans():
            for pid in left:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            await asyncio.sleep(0.01)

    @contextlib.asynccontextmanager
    async def terminal(self) -> AsyncIterator[Terminal]:
        socket, token = self.errand.home / "errand.sock", (self.errand.home / "token").read_text()
        terminal = Terminal(*await asyncio.open_unix_connection(socket, limit=harness.LINE_LIMIT))
        with contextlib.closing(terminal.writer):
            terminal.send({"token": token.strip()})
            yield terminal

    async def lives(self) -> AsyncIterator[None]:
        """Yields when a daemon is up, and again each time that the loop's body has lost it."""
        while True:
            while not self.is_up.is_set():
                await self.is_up.wait()
            yield
            await asyncio.sleep(0.002)

    async def request(
        self, method: str, path: str, body: object = None, headers: Headers | None = None
    ) -> tuple[int, Any]:
        """Tries until a daemon answers."""
        async for _ in self.lives():
            with contextlib.suppress(*GONE):
                async with harness.connect(self.errand.url) as client:
                    origin = {"Origin": self.errand.url} if "Cookie" in (headers or {}) else {}
                    response = await client.request(
                        method, path, body, {**(headers or {}), **origin}
                    )
                    return response.status, json.loads(await response.read() or "null")
        raise AssertionError("lives have no end")

    async def get(self, path: str) -> Any:
        status, body = await self.request("GET", path)
        harness.require(status == 200, f"GET {path} gave {status}: {body}")
        return body

    async def pages(self, path: str, key: str) -> list[list[Any]]:
        pages, cursor = [], ""
        while True:
            page = await self.get(f"{path}?limit=1000{cursor}")
            pages.append(page[key])
            if not page["next_cursor"]:
                return pages
            cursor = f"&cursor={page['next_cursor']}"

    async def history(self, session: str) -> list[Any]:
        pages = await self.pages(f"/v1/sessions/{session}/history", "events")
        return [event for page in reversed(pages) for event in page]
