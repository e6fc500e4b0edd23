"""What the benchmarks share: a daemon in a scratch home, HTTP on loopback, and the table."""

import argparse
import asyncio
import contextlib
import functools
import json
import math
import resource
import statistics
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

READY = "Errand is listening on "
TOKEN = "token-for-a-benchmark-run"
# The longest line that a stream may hold.
LINE_LIMIT = 64 << 20

Headers = Mapping[str, str]


def program(path: str) -> Path:
    if not Path(path).is_file():
        raise argparse.ArgumentTypeError(f"there is no {path}")
    return Path(path).resolve()


def arguments(description: str | None) -> argparse.ArgumentParser:
    """The options that every benchmark takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--binary", required=True, type=program)
    parser.add_argument("--quick", action="store_true", help="small sizes, to check the script")
    return parser


def percentile(samples: Sequence[float], percent: float) -> float:
    """By nearest rank."""
    return sorted(samples)[max(math.ceil(len(samples) * percent / 100) - 1, 0)]


def median_ms(seconds: Sequence[float]) -> float:
    return statistics.median(seconds) * 1000


def require(holds: object, otherwise: str) -> None:
    """A figure counts only if the work was really done."""
    if not holds:
        raise RuntimeError(otherwise)


def memory_mib(pid: int, field: str = "VmRSS") -> float:
    """`VmHWM` is the peak. Linux only."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


class Table:
    """Prints each row as it is measured, in Markdown."""

    def __init__(self) -> None:
        print("| Measure | Figure | Target |\n|---|---:|---:|")

    def row(self, measure: str, figure: str, target: str = "") -> None:
        print(f"| {measure} | {figure} | {target} |", flush=True)


async def read_head(reader: asyncio.StreamReader) -> tuple[list[str], Headers]:
    """The words of the first line, and the headers with their names in lower case."""
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
    pairs = (line.split(":", 1) for line in lines)
    return first.split(), {name.lower(): value.strip() for name, value in pairs}


async def read_body(reader: asyncio.StreamReader, headers: Headers) -> bytes:
    if "transfer-encoding" not in headers:
        return await reader.readexactly(int(headers.get("content-length", 0)))
    return b"".join([chunk async for chunk in read_chunks(reader, headers)])


async def read_chunks(reader: asyncio.StreamReader, headers: Headers) -> AsyncIterator[bytes]:
    if headers.get("transfer-encoding") != "chunked":
        yield await reader.readexactly(int(headers.get("content-length", 0)))
        return
    while size := int(await reader.readline(), 16):
        yield (await reader.readexactly(size + 2))[:-2]
    await reader.readline()


def head(first: str, headers: Headers) -> bytes:
    lines = [first, *(f"{name}: {value}" for name, value in headers.items())]
    return ("\r\n".join(lines) + "\r\n\r\n").encode()


@dataclass
class Response:
    """Its body must be read to the end before the client's next request."""

    status: int
    headers: Headers
    chunks: AsyncIterator[bytes]

    async def read(self) -> bytes:
        return b"".join([chunk async for chunk in self.chunks])

    async def json(self) -> Any:
        return json.loads(await self.read())

    async def events(self) -> AsyncIterator[tuple[str, str]]:
        """The name and data of each server-sent event."""
        rest = b""
        async for chunk in self.chunks:
            *blocks, rest = (rest + chunk).split(b"\n\n")
            for block in blocks:
                pairs = (line.partition(": ") for line in block.decode().split("\n"))
                fields = {name: value for name, _, value in pairs}
                if "data" in fields:
                    yield fields.get("event", "message"), fields["data"]


@dataclass
class Turn:
    """A run that is done, and how long its request took."""

    run: dict[str, Any]
    seconds: float


@dataclass
class Client:
    """One connection, kept alive."""

    host: str
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def request(
        self, method: str, path: str, body: object = None, headers: Headers | None = None
    ) -> Response:
        """Returns when the head of the response has come. `body` is sent as JSON."""
        payload = b"" if body is None else json.dumps(body).encode()
        usual = {
            "Host": self.host,
            "Authorization": f"Bearer {TOKEN}",
            "Content-Type": "application/json",
            "Content-Length": str(len(payload)),
        }
        self.writer.write(head(f"{method} {path} HTTP/1.1", {**usual, **(headers or {})}) + payload)
        words, theirs = await read_head(self.reader)
        return Response(int(words[1]), theirs, read_chunks(self.reader, theirs))

    async def call(self, method: str, path: str, body: object = None) -> Any:
        """The JSON of a response that must be a success."""
        response = await self.request(method, path, body)
        text = await response.read()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path} gave {response.status}: {text[:2000]!r}")
        return json.loads(text or "null")

    def stop_reading(self) -> None:
        assert isinstance(self.writer.transport, asyncio.ReadTransport)
        self.writer.transport.pause_reading()

    async def turn(self, content: str, **fields: object) -> Turn:
        """Sends a message, whose run must succeed. `fields` go into the request."""
        began = time.perf_counter()
        run = await self.call("POST", "/v1/send", {"content": content, **fields})
        seconds = time.perf_counter() - began
        if run["status"] != "done":
            raise RuntimeError(f"the turn gave {run}")
        return Turn(run, seconds)


@contextlib.asynccontextmanager
async def connect(url: str) -> AsyncIterator[Client]:
    address = urlsplit(url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port, limit=LINE_LIMIT)
    with contextlib.closing(writer):
        yield Client(address.netloc, reader, writer)


@dataclass
class Exchange:
    """A request to a mock, which answers with `respond`, or with `begin`, `send` and `end`."""

    method: str
    path: str
    headers: Headers
    body: bytes
    writer: asyncio.StreamWriter

    def respond(self, body: bytes, status: int = 200, kind: str = "application/json") -> None:
        headers = {"Content-Type": kind, "Content-Length": str(len(body))}
        self.writer.write(head(f"HTTP/1.1 {status} Mock", headers) + body)

    def begin(self, kind: str = "text/event-stream") -> None:
        headers = {"Content-Type": kind, "Transfer-Encoding": "chunked"}
        self.writer.write(head("HTTP/1.1 200 Mock", headers))

    def send(self, chunk: bytes) -> None:
        if chunk:
            self.writer.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def end(self) -> None:
        self.writer.write(b"0\r\n\r\n")


@contextlib.asynccontextmanager
async def serve(handler: Callable[[Exchange], Awaitable[None]]) -> AsyncIterator[str]:
    """Runs a mock on a free loopback port, and gives its URL."""

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        ended = (asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError)
        with contextlib.closing(writer), contextlib.suppress(*ended):
            while True:
                words, headers = await read_head(reader)
                body = await read_body(reader, headers)
                await handler(Exchange(words[0], words[1], headers, body, writer))
                await writer.drain()

    server = await asyncio.start_server(converse, "127.0.0.1", 0, backlog=4096, limit=LINE_LIMIT)
    with contextlib.closing(server):
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


class Daemon:
    """The binary with a cleared environment, in a home of its own."""

    process: asyncio.subprocess.Process
    # It changes with every start.
    url: str
    # The soft and the hard limit of the next start, if not this process's own.
    open_files: tuple[int, int] | None = None

    def __init__(self, binary: Path, scratch: Path, env: Mapping[str, str]) -> None:
        self.binary, self.home, self.work = binary, scratch / "home", scratch / "work"
        self.log = scratch / "stderr"
        self.env = {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": str(scratch),
            "ERRAND_HOME": str(self.home),
            "ERRAND_TOKEN": TOKEN,
            "ERRAND_DETECT_URLS": "",
            **env,
        }
        self.home.mkdir(mode=0o700)
        self.work.mkdir()

    async def start(self) -> None:
        limit = self.open_files and functools.partial(
            resource.setrlimit, resource.RLIMIT_NOFILE, self.open_files
        )
        with self.log.open("ab") as log:
            self.process = await asyncio.create_subprocess_exec(
                self.binary,
                "serve",
                env=self.env,
                stdout=asyncio.subprocess.PIPE,
                stderr=log,
                preexec_fn=limit,
            )
        assert self.process.stdout
        line = (await self.process.stdout.readline()).decode()
        if not line.startswith(READY):
            raise RuntimeError(f"the daemon did not start: {self.log.read_text()[-2000:]}")
        self.url = line.removeprefix(READY).strip()

    async def kill(self) -> None:
        if self.process.returncode is None:
            self.process.kill()
        await self.process.wait()

    async def stop(self) -> None:
        self.process.terminate()
        await self.process.wait()

    async def restart(self, first: Callable[[Client], Awaitable[object]]) -> float:
        """Kills it and starts it. Gives the seconds from the spawn until `first` has its answer."""
        await self.kill()
        began = time.perf_counter()
        await self.start()
        async with connect(self.url) as client:
            await first(client)
        return time.perf_counter() - began

    async def turn(self, content: str, session: str | None = None, **fields: object) -> Turn:
        """In the folder `work`, on a connection of its own."""
        async with connect(self.url) as client:
            return await client.turn(content, session_id=session, work_dir=str(self.work), **fields)

    def memory_mib(self, field: str = "VmRSS") -> float:
        return memory_mib(self.process.pid, field)

    def descriptors(self) -> int:
        """Only root may list them. Since Linux 6.2 anyone gets their count; before, this is 0."""
        folder = Path(f"/proc/{self.process.pid}/fd")
        with contextlib.suppress(PermissionError):
            return len(list(folder.iterdir()))
        return folder.stat().st_size

    def threads(self) -> int:
        return len(list(Path(f"/proc/{self.process.pid}/task").iterdir()))

    def cpu_ms(self) -> float:
        """Of all its threads that are alive. Linux only."""
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e6


@contextlib.asynccontextmanager
async def daemon(
    binary: Path, config: str, env: Mapping[str, str] | None = None
) -> AsyncIterator[Daemon]:
    """A running daemon on a free port. `config` is its config.toml, less `[server]`."""
    with tempfile.TemporaryDirectory() as scratch:
        errand = Daemon(binary, Path(scratch).resolve(), env or {})
        (errand.home / "config.toml").write_text(f'{config}\n[server]\nlisten = "127.0.0.1:0"\n')
        await errand.start()
        try:
            yield errand
        finally:
            await errand.kill()


def model(provider: str, url: str, kind: str = "openai") -> str:
    """The configuration of a mock and its model, `PROVIDER/bench`. More of its keys may follow."""
    return (
        f'[providers.{provider}]\nkind = "{kind}"\nbase_url = "{url}/v1"\n'
        f'[[models]]\nname = "{provider}/bench"\n'
    )
