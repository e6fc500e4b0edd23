"""Thousands of sessions at once on a slow model, then more than fit, a kill among them, and floods.

Every request must get its answer, or a 429 or 503 with Retry-After. No run that was accepted may
fail, and the health check, the database, a cancel and an answer must get through all the while.
The full size needs a hard limit of 20,000 open files. Linux only.
"""

import asyncio
import collections
import contextlib
import json
import re
import resource
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import harness
import provider
from harness import Daemon, Exchange, Table, require

ORDER = re.compile(r"order:(\w+):(\w+)")
CONFIG = "context_window = 1000000\n"
PATIENCE_S = 150
GONE = (OSError, asyncio.IncompleteReadError)

T = TypeVar("T")


@dataclass
class Sizes:
    sessions: int
    # The limits on open files, soft and hard: for that many sessions, and for far fewer.
    ample: tuple[int, int]
    scarce: tuple[int, int]
    commands: int
    # Past 30 s, each silent call wants its provider's health probed.
    hold_s: float


FULL = Sizes(8000, (1024, 20_000), (1024, 1024), 500, 35)
QUICK = Sizes(100, (128, 512), (256, 256), 30, 0)


class Model:
    """Does as the newest order says. To `think`, it begins a reply and waits to be released."""

    def __init__(self) -> None:
        self.released = asyncio.Event()
        self.thinking: set[str] = set()
        self.probes = 0

    def release(self) -> None:
        self.released.set()

    def forget(self) -> None:
        """Lets go of the calls of a daemon that was killed."""
        self.release()
        self.released, self.thinking = asyncio.Event(), set()

    async def serve(self, exchange: Exchange) -> None:
        if exchange.method == "GET":
            self.probes += 1
            return provider.list_models(exchange)
        messages = json.loads(exchange.body)["messages"]
        if messages[-1]["role"] == "tool":
            results = (it["content"] for it in messages if it["role"] == "tool")
            return provider.reply(exchange, "\n".join(results))
        kind, name = ORDER.findall(messages[-1]["content"])[-1]
        if kind == "think":
            exchange.begin()
            exchange.send(provider.event("Answer "))
            self.thinking.add(name)
            await self.released.wait()
            exchange.send(provider.event(f"to {name}.", "stop") + provider.DONE)
            return exchange.end()
        script = f"sleep 0.2; echo Answer to {name}. Limit $(ulimit -Sn)."
        replies: dict[str, str | provider.Json] = {
            "answer": f"Answer to {name}.",
            "ramble": "word " * 10_000,
            "ask": provider.calling(("edit_file", {"mode": "write", "path": name, "content": ""})),
            "command": provider.calling(("run_command", {"argv": ["sh", "-c", script]})),
            "delegate": provider.calling(
                *(("subagents", {"task": f"order:think:{name}_{n}"}) for n in range(8))
            ),
        }
        provider.reply(exchange, replies[kind])


async def until(holds: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not holds():
        require(time.monotonic() < deadline, f"gave up waiting for {what}")
        await asyncio.sleep(0.05)


class Trial:
    def __init__(self, errand: Daemon, model: Model, table: Table) -> None:
        self.errand, self.model, self.table = errand, model, table
        self.refused: collections.Counter[int] = collections.Counter()
        self.answered = 0
        self.faults: list[str] = []
        # More at once would overflow the listener's backlog, and wait for the kernel to try again.
        self.dialling = asyncio.Semaphore(200)
        self.at_rest = errand.descriptors()

    def row(self, measure: str, figure: str, target: str = "") -> None:
        require(not self.faults, f"{len(self.faults)} faults, such as {self.faults[:3]}")
        self.table.row(measure, figure, target)

    def refusals(self) -> str:
        return f"{self.refused[429]:,} with 429, {self.refused[503]:,} with 503"

    async def dial(self, stack: contextlib.AsyncExitStack) -> harness.Client:
        async with self.dialling:
            return await stack.enter_async_context(harness.connect(self.errand.url))

    async def is_refused(self, response: harness.Response) -> bool:
        if response.status not in (429, 503):
            return False
        said = await response.read()
        if "retry-after" not in response.headers or b'"storage"' in said:
            self.faults.append(f"a {response.status} that is no orderly refusal: {said!r}")
        self.refused[response.status] += 1
        return True

    async def request(self, method: str, path: str, body: object = None) -> Any:
        """The JSON of the response, or None after a refusal or a fault."""
        try:
            async with asyncio.timeout(PATIENCE_S), contextlib.AsyncExitStack() as stack:
                response = await (await self.dial(stack)).request(method, path, body)
                if await self.is_refused(response):
                    return None
                said = await response.json()
        except GONE as error:
            self.faults.append(f"{path} got no response: {error!r}")
            return None
        if response.status >= 300:
            self.faults.append(f"{path} gave {response.status}: {said}")
            return None
        return said

    async def send(self, kind: str, name: str, query: str = "", session: str = "") -> Any:
        body = {
            "content": f"order:{kind}:{name}",
            "session_id": session or name,
            "work_dir": str(self.errand.work),
            "permissions": "ask" if kind == "ask" else "allow_all",
        }
        return await self.request("POST", f"/v1/send{query}", body)

    def check(self, run: Any, expected: str) -> None:
        if run and run["status"] == "done" and expected in run["text"]:
            self.answered += 1
        else:
            self.faults.append(f"expected {expected!r}: {run}")

    async def converse(self, name: str) -> None:
        if run := await self.send("think", name):
            self.check(run, f"Answer to {name}.")

    async def collect(self, run: Any, expected: str) -> None:
        self.check(await self.request("GET", f"/v1/runs/{run['run_id']}?wait=140"), expected)

    async def bystanders(self) -> Callable[[str], Awaitable[None]]:
        """Starts a run to cancel and a run that asks. What it returns deals with both."""
        doomed, asking = (
            await self.send("think", "doomed", "?wait=0"),
            await self.send("ask", "ask"),
        )
        await until(lambda: "doomed" in self.model.thinking, "a first call")
        self.model.thinking.clear()

        async def get_through(during: str) -> None:
            slowest = 0.0
            for method, path, body, expected in [
                ("GET", "/healthz", None, "ok"),
                ("GET", "/v1/sessions?limit=1", None, "title"),
                ("POST", "/v1/notes", {"text": "A note."}, "A note."),
                (
                    "POST",
                    f"/v1/pending/{asking['pending'][0]['id']}",
                    {"decision": "approve"},
                    "ask",
                ),
                ("POST", f"/v1/runs/{doomed['run_id']}/cancel", None, "cancelled"),
            ]:
                began = time.perf_counter()
                said = await self.request(method, path, body)
                slowest = max(slowest, time.perf_counter() - began)
                require(expected in json.dumps(said), f"{path} gave {said} {self.faults[:3]}")
            await until((self.errand.work / "ask").exists, "the approved edit")
            measure = f"{during}: slowest of health, a read, a write, an answer and a cancel"
            self.row(measure, f"{slowest * 1000:,.0f} ms")

        return get_through

    async def is_normal_again(self) -> None:
        self.model.release()
        # Some connections to the model and to the database are kept for the next request.
        kept = 50 + (self.errand.open_files or (0, 0))[1] // 128
        await until(
            lambda: self.errand.descriptors() <= self.at_rest + kept, "descriptors to close"
        )
        self.check(await self.send("answer", "after"), "Answer to after.")
        require(not self.faults, f"{len(self.faults)} faults, such as {self.faults[:3]}")
        log = self.errand.log.read_text().splitlines()
        trouble = [line for line in log if "Too many open files" in line or " ERROR " in line]
        require(not trouble, f"the log has {trouble[:3]}")


async def in_turns(work: Iterable[Awaitable[T]], at_once: int = 20) -> list[T]:
    turns = asyncio.Semaphore(at_once)

    async def one(piece: Awaitable[T]) -> T:
        async with turns:
            return await piece

    return await asyncio.gather(*map(one, work))


async def crowd(trial: Trial, sessions: int, hard: int, hold_s: float) -> None:
    """Each client holds its connection until its answer comes, so a session takes two."""
    errand, model, label = trial.errand, trial.model, f"hard limit {hard:,}"
    get_through = await trial.bystanders()
    clients: list[asyncio.Task[None]] = []

    async def grow_to(count: int) -> None:
        clients.extend(
            asyncio.create_task(trial.converse(f"s{n}")) for n in range(len(clients), count)
        )
        await until(
            lambda: trial.faults or len(model.thinking) + trial.refused.total() == count,
            "each message to reach the model or be refused",
        )

    if sessions:
        before, began = errand.memory_mib(), time.perf_counter()
        await grow_to(sessions)
        require(not trial.refused, f"some were refused: {trial.refusals()}")
        took, memory = time.perf_counter() - began, errand.memory_mib()
        trial.row(f"{label}: sessions at the model at once", f"{sessions:,}, in {took:.1f} s")
        each = (memory - before) * 1024 / sessions
        trial.row("memory with them", f"{memory:,.0f} MiB, {each:.0f} KiB each")
        trial.row("descriptors and threads", f"{errand.descriptors():,} and {errand.threads()}")
        cpu, probes = errand.cpu_ms(), model.probes
        await asyncio.sleep(hold_s)
        probes = model.probes - probes
        figure = f"{max(errand.cpu_ms() - cpu, 0):,.0f} ms and {probes}"
        trial.row(f"CPU and health probes while they wait {hold_s} s", figure)
        require(probes < 20, "the calls did not share their probes")
    await grow_to(hard // 2 + 100)
    figure = f"{len(model.thinking):,} taken; {trial.refusals()}"
    trial.row(f"{label}: the ceiling, with {len(clients):,} offered", figure)
    require(trial.refused, "none was refused")
    await get_through("at the ceiling")
    began, taken = time.perf_counter(), len(model.thinking)
    model.release()
    await asyncio.gather(*clients)
    figure = f"{trial.answered:,}, in {time.perf_counter() - began:.1f} s"
    trial.row("answered once the model goes on", figure, f"{taken:,}")
    require(trial.answered == taken, "some were not answered")
    trial.row("peak memory", f"{errand.memory_mib('VmHWM'):,.0f} MiB")


async def killed(trial: Trial, sizes: Sizes) -> None:
    """The second restart has too few descriptors for all the runs, so they must take turns."""
    errand, model, names = trial.errand, trial.model, [f"s{n}" for n in range(sizes.sessions)]
    runs = await in_turns(trial.send("think", name, "?wait=0") for name in names)
    require(all(runs), f"some were not accepted: {trial.refusals()} {trial.faults[:3]}")
    await until(lambda: len(model.thinking) == len(names), "each run to reach the model")
    await errand.kill()
    model.forget()
    began = time.perf_counter()
    await errand.start()
    ready = time.perf_counter() - began
    await until(lambda: len(model.thinking) == len(names), "each run to resume")
    figure = f"{ready:.1f} s, {time.perf_counter() - began:.1f} s"
    trial.row(f"killed with {len(names):,} runs: until it listens, until all have resumed", figure)
    trial.row("peak memory of that start", f"{errand.memory_mib('VmHWM'):,.0f} MiB")
    await errand.kill()
    model.forget()
    errand.open_files = sizes.scarce
    await errand.start()
    await until(lambda: len(model.thinking) >= sizes.scarce[1] // 8, "some runs to resume")
    require(not await trial.send("answer", "extra"), "a further run was taken")
    model.release()
    await in_turns(trial.collect(run, f"Answer to {name}.") for name, run in zip(names, runs))
    measure = f"killed again, and started with a hard limit of {sizes.scarce[1]:,}: answered"
    trial.row(measure, f"{trial.answered:,}", f"{len(names):,}")


async def idle_connections(trial: Trial, count: int) -> None:
    """They are closed after 5 s without a request. Until then, others wait in the backlog."""
    get_through = await trial.bystanders()
    async with contextlib.AsyncExitStack() as stack:
        for _ in range(count):
            await trial.dial(stack)
        await get_through(f"{count:,} idle connections")


async def deaf_subscribers(trial: Trial, count: int) -> None:
    get_through = await trial.bystanders()
    await trial.send("answer", "watched")
    before = trial.errand.memory_mib()
    async with contextlib.AsyncExitStack() as stack:
        for _ in range(count):
            client = await trial.dial(stack)
            async with asyncio.timeout(PATIENCE_S):
                response = await client.request("GET", "/v1/sessions/watched/events")
            if await trial.is_refused(response):
                client.writer.close()
            else:
                client.stop_reading()
        require(trial.refused, "none was refused")
        for _ in range(5):
            trial.check(await trial.send("ramble", "watched"), "word")
        figure = f"{trial.refusals()}; +{trial.errand.memory_mib() - before:.0f} MiB"
        trial.row(f"{count:,} subscribers that never read", figure)
        await get_through("with them")


async def one_session(trial: Trial, count: int) -> None:
    get_through = await trial.bystanders()
    sent = await in_turns(trial.send("think", f"m{n}", "?wait=0", "one") for n in range(count))
    runs = [run for run in sent if run]
    require(trial.refused, "none was refused")
    trial.row(f"{count:,} messages to one session", f"{len(runs)} taken; {trial.refusals()}")
    await get_through("with them")
    trial.model.release()
    await in_turns(trial.collect(run, "Answer to m") for run in runs)


async def tool_calls(trial: Trial, kind: str, count: int, expected: str) -> None:
    """Each is sent until it is taken. A subagent's calls come on top of the runs that are counted."""

    async def start(name: str) -> Any:
        for _ in range(PATIENCE_S * 10):
            if (run := await trial.send(kind, name, "?wait=0")) or trial.faults:
                return run
            trial.model.release()
            await asyncio.sleep(0.1)
        raise RuntimeError(f"{name} was never taken")

    began, names = time.perf_counter(), [f"s{n}" for n in range(count)]
    runs = await in_turns(map(start, names))
    require(all(runs), f"some were not accepted: {trial.faults[:3]}")
    trial.model.release()
    await in_turns(trial.collect(run, expected.format(name)) for name, run in zip(names, runs))
    figure = f"{trial.answered:,} done in {time.perf_counter() - began:.1f} s"
    what = {"command": "run a command", "delegate": "start 8 subagents"}[kind]
    trial.row(f"{count:,} sessions that each {what}", figure, f"{count:,}")


@contextlib.asynccontextmanager
async def fresh(binary: Path, open_files: tuple[int, int], table: Table) -> AsyncIterator[Trial]:
    model = Model()
    async with (
        harness.serve(model.serve) as url,
        harness.daemon(binary, harness.model("mock", url) + CONFIG) as errand,
    ):
        errand.open_files = open_files
        await errand.stop()
        await errand.start()
        trial = Trial(errand, model, table)
        try:
            yield trial
            await trial.is_normal_again()
        finally:
            model.release()


async def main(binary: Path, sizes: Sizes, only: list[str] | None) -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    require(hard >= sizes.ample[1], f"this needs `ulimit -Hn` to be {sizes.ample[1]} or more")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    ample, scarce, few, table = sizes.ample, sizes.scarce, sizes.scarce[1], Table()
    # Commands must get the soft limit that the daemon was started with.
    halved, printed = (few // 2, few), f"Answer to {{}}. Limit {few // 2}."
    parts: dict[str, tuple[tuple[int, int], Callable[[Trial], Awaitable[None]]]] = {
        "crowd": (ample, lambda it: crowd(it, sizes.sessions, ample[1], sizes.hold_s)),
        "kill": (ample, lambda it: killed(it, sizes)),
        "scarce": (scarce, lambda it: crowd(it, 0, few, 0)),
        "idle": (scarce, lambda it: idle_connections(it, few if sizes is FULL else few // 3)),
        "subscribers": (scarce, lambda it: deaf_subscribers(it, few)),
        "session": (scarce, lambda it: one_session(it, few)),
        "commands": (halved, lambda it: tool_calls(it, "command", sizes.commands, printed)),
        "subagents": (scarce, lambda it: tool_calls(it, "delegate", few // 16, "Answer to {}_7.")),
    }
    for name in only or parts:
        open_files, part = parts[name]
        async with fresh(binary, open_files, table) as trial:
            await part(trial)


if __name__ == "__main__":
    parser = harness.arguments(__doc__)
    parser.add_argument("--only", nargs="+", metavar="PART", help="such as crowd, kill or commands")
    options = parser.parse_args()
    asyncio.run(main(options.binary, QUICK if options.quick else FULL, options.only))
