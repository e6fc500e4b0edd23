"""Any agent daemon, started and asked for a turn as its file in `peers/` says.

A turn with `websocket_answer` is one WebSocket message instead of a POST, and ends at the first
frame that has that key. A client keeps its socket until it changes session.
"""

import asyncio
import contextlib
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import harness
from harness import Headers, require
from provider import Json, Remote, directive

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
TEXT, CLOSE, PING, PONG = 1, 8, 9, 10


def load(name: str, binary: Path) -> Json:
    spec = json.loads((Path(__file__).parent / "peers" / f"{name}.json").read_text())
    return dict(fill(spec, {"binary": binary, "peers": os.environ.get("PEERS", "")}))


def is_installed(spec: Json) -> bool:
    return Path(spec["start"][0]).exists()


def fill(template: Any, values: Mapping[str, object]) -> Any:
    if isinstance(template, dict):
        return {fill(key, values): fill(value, values) for key, value in template.items()}
    if isinstance(template, list):
        return [fill(item, values) for item in template]
    if isinstance(template, str):
        for name, value in values.items():
            template = template.replace("{" + name + "}", str(value))
    return template


def family(root: int) -> dict[int, list[str]]:
    """The fields of /proc/PID/stat, for a process and all its descendants."""
    table = {}
    for path in (process / "stat" for process in Path("/proc").glob("[0-9]*")):
        with contextlib.suppress(OSError):
            table[int(path.parent.name)] = path.read_text().rsplit(")", 1)[1].split()
    members = [root]
    for pid in members:
        members += [child for child, fields in table.items() if int(fields[1]) == pid]
    return {pid: table[pid] for pid in members if pid in table}


def send_frame(writer: asyncio.StreamWriter, opcode: int, payload: bytes = b"") -> None:
    size = len(payload)
    length = bytes([0x80 | size]) if size < 126 else b"\xfe" + size.to_bytes(2)
    writer.write(bytes([0x80 | opcode]) + length + bytes(4) + payload)  # A mask of zeros.


async def ask_socket(streams: Streams, body: object, answer_key: str) -> bytes:
    reader, writer = streams
    send_frame(writer, TEXT, json.dumps(body).encode())
    while True:
        # A server without TCP_NODELAY would wait 40 ms for a delayed acknowledgement each turn.
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        kind, size = await reader.readexactly(2)
        if size >= 126:
            size = int.from_bytes(await reader.readexactly(2 if size == 126 else 8))
        payload = await reader.readexactly(size)
        if kind == 0x80 | PING:
            send_frame(writer, PONG, payload)
        elif kind != 0x80 | PONG:
            frame = json.loads(payload) if kind == 0x80 | TEXT else {"type": "error"}
            require(frame.get("type") != "error", f"the turn gave {payload[:200]!r}")
            if answer_key in frame:
                return str(frame[answer_key]).encode()


class Subject:
    def __init__(self, spec: Json, folder: Path, provider: Remote) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        self.provider, self.work, home = provider, folder / "work", folder / "home"
        self.work.mkdir()
        home.mkdir()
        places = {"home": home, "port": self.port, "workdir": self.work}
        self.spec: Json = fill(spec, {**places, "provider_url": f"{provider.url}/v1"})
        for name, text in self.spec.get("files", {}).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        self.output = folder / "output.log"
        self.sockets: dict[object, tuple[str, Streams]] = {}
        self.began = time.perf_counter()
        with self.output.open("w") as log:
            self.process = subprocess.Popen(
                self.spec["start"],
                cwd=self.work,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                env={"PATH": os.environ["PATH"], "HOME": str(home), **self.spec.get("env", {})},
            )

    async def open(self, first: str, headers: Headers, payload: bytes = b"") -> Streams:
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        headers = {"Host": f"127.0.0.1:{self.port}", **headers}
        writer.write(harness.head(f"{first} HTTP/1.1", headers) + payload)
        return reader, writer

    async def http(self, first: str, headers: Headers, payload: bytes = b"") -> tuple[int, bytes]:
        usual = {"Content-Type": "application/json", "Content-Length": str(len(payload))}
        reader, writer = await self.open(first, {**usual, **headers}, payload)
        with contextlib.closing(writer):
            words, theirs = await harness.read_head(reader)
            return int(words[1]), await harness.read_body(reader, theirs)

    async def until_ready(self) -> None:
        while self.process.poll() is None:
            with contextlib.suppress(OSError, asyncio.IncompleteReadError):
                if (await self.http(f"GET {self.spec['ready']}", {}))[0] == 200:
                    return
            # Polling a slow starter hard would slow it further; this is late by 1% at most.
            await asyncio.sleep(max(0.002, (time.perf_counter() - self.began) / 100))
        raise RuntimeError(f"it exited with {self.process.returncode} before it was ready")

    async def turn(self, session: str, text: str) -> float:
        """Milliseconds."""
        ask = fill(self.spec["turn"], {"session": session, "text": text})
        began, headers = time.perf_counter(), ask.get("headers", {})
        if "websocket_answer" in ask:
            streams = await self.socket_for(session, ask["path"], headers)
            status, reply = 200, await ask_socket(streams, ask["body"], ask["websocket_answer"])
        else:
            payload = json.dumps(ask["body"]).encode()
            status, reply = await self.http(f"POST {ask['path']}", headers, payload)
        if status != 200 or b"done" not in reply:
            raise RuntimeError(f"the turn gave {status}: {reply[:200]!r}")
        return (time.perf_counter() - began) * 1000

    async def socket_for(self, session: str, path: str, headers: Headers) -> Streams:
        client = asyncio.current_task()
        if client in self.sockets:
            held, streams = self.sockets[client]
            if held == session:
                return streams
            send_frame(streams[1], CLOSE)
            streams[1].close()
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        key = {"Sec-WebSocket-Key": "A" * 22 + "=="}
        streams = await self.open(f"GET {path}", {**upgrade, **key, **headers})
        words, _ = await harness.read_head(streams[0])
        require(words[1] == "101", f"the upgrade gave {words}")
        self.sockets[client] = session, streams
        return streams

    async def tool_turn(self, session: str, tool: str, rounds: Sequence[Sequence[object]]) -> float:
        """`tool` is `read_tool`, with paths for each round, or `fetch_tool`, with URLs."""
        args = self.spec[tool]["args"]
        plan = [[fill(args, {"path": value, "url": value}) for value in calls] for calls in rounds]
        return await self.turn(
            session, directive(uuid.uuid4().hex[:6], self.spec[tool]["name"], plan)
        )

    def write_files(self, count: int, size: int) -> list[Path]:
        paths = [self.work / f"f{index}.txt" for index in range(count)]
        for index, path in enumerate(paths):
            lines = (f"mark{index}x line {n} of an ordinary text file\n" for n in range(size // 40))
            path.write_text("".join(lines))
        return paths

    def memory_mib(self, field: str = "VmRSS") -> float:
        total = 0.0
        for pid in family(self.process.pid):
            with contextlib.suppress(OSError):
                total += harness.memory_mib(pid, field)
        return total

    def cpu_ms(self) -> float:
        ticks = sum(int(n) for fields in family(self.process.pid).values() for n in fields[11:15])
        return ticks * 1000 / os.sysconf("SC_CLK_TCK")


@contextlib.asynccontextmanager
async def started(spec: Json, provider: Remote) -> AsyncIterator[Subject]:
    """A fresh daemon in a fresh home."""
    await provider.reset()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        subject = Subject(spec, Path(folder), provider)
        try:
            await subject.until_ready()
            yield subject
        except Exception as error:
            error.add_note(subject.output.read_text()[-300:])
            raise
        finally:
            for pid in family(subject.process.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            subject.process.wait()
