"""What the cases of `faults.py` share: a model that takes orders, and a daemon on a small disk."""

import asyncio
import collections
import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import harness
import provider
from harness import Daemon, Exchange, require

ORDER = re.compile(r"order:(\w+):(\w+)")
# Only a case that fails waits this long.
PATIENCE_S = 90


@dataclass
class Options:
    binary: Path
    quick: bool
    seed: int


@dataclass
class Case:
    name: str
    # It raises on a fault, and may give a note for the table.
    run: Callable[[Options], Awaitable[str | None]]
    is_quick: bool = True


async def until(what: str, look: Callable[[], object]) -> Any:
    """`look` may be asynchronous."""
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        seen = look()
        if found := (await seen if isinstance(seen, Awaitable) else seen):
            return found
        await asyncio.sleep(0.1)
    raise RuntimeError(f"waited in vain for {what}")


def answer_to(name: str) -> str:
    return f"The answer to {name} is here."


class Model:
    """Makes one call for the newest order, and then answers it a word at a time."""

    def __init__(self) -> None:
        self.asked: collections.Counter[str] = collections.Counter()
        self.results: dict[str, set[str]] = collections.defaultdict(set)
        # A reply to an order that is listed here stops halfway until its event is set.
        self.gates: dict[str, asyncio.Event] = {}
        # The status with which the next request of an order is refused.
        self.refusals: dict[str, int] = {}

    def call(self, name: str, kind: str) -> tuple[str, object]:
        effect, wait = (
            f"echo {name} >> effects; echo It ran.",
            f"until [ -e go-{name} ]; do sleep 0.05; done",
        )
        scripts = {"command": effect, "slow": f"{effect}; {wait}; seq 60000"}
        if kind in scripts:
            return "run_command", {"argv": ["sh", "-c", scripts[kind]]}
        if kind == "subagent":
            return "subagents", {"task": f"order:{name}_inner:command"}
        return "edit_file", {"mode": "write", "path": f"small/{name}", "content": "new\n" * 5000}

    async def serve(self, exchange: Exchange) -> None:
        if exchange.method == "GET":
            return provider.list_models(exchange)
        messages = json.loads(exchange.body)["messages"]
        said = "".join(provider.text_of(it) for it in messages if it["role"] == "user")
        name, kind = ORDER.findall(said)[-1]
        self.asked[name] += 1
        if status := self.refusals.pop(name, 0):
            return exchange.respond(b'{"error": {"message": "Not now."}}', status)
        events = [provider.event(word) for word in re.findall(r"\S+ ?", answer_to(name))]
        if messages[-1]["role"] == "tool":
            self.results[name].add(messages[-1]["content"])
        elif kind != "answer":
            events = [
                provider.event("Now."),
                provider.event(provider.calling(self.call(name, kind))),
            ]
        exchange.begin()
        exchange.send(events[0])
        if name in self.gates:
            await self.gates[name].wait()
        ending = provider.event("", "stop", usage=provider.USAGE) + provider.DONE
        exchange.send(b"".join(events[1:]) + ending)
        return exchange.end()


@contextlib.contextmanager
def small_disk(folder: Path, mib: int) -> Iterator[None]:
    folder.mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={mib}m", "tmpfs", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextlib.contextmanager
def filled(disk: Path, leaving: int = 0) -> Iterator[None]:
    require(disk.is_mount(), f"{disk} is no disk of the trial's own")
    with (disk / "ballast").open("wb", buffering=0) as ballast:
        with contextlib.suppress(OSError):
            while ballast.write(bytes(1 << 20)):
                pass
        ballast.truncate(max(os.fstat(ballast.fileno()).st_size - leaving, 0))
    try:
        yield
    finally:
        (disk / "ballast").unlink()


class Rig:
    def __init__(self, errand: Daemon, model: Model) -> None:
        self.errand, self.model, self.database = errand, model, errand.home / "errand.db"

    async def request(
        self, method: str, path: str, body: object = None, key: str = ""
    ) -> tuple[int, Any]:
        async with asyncio.timeout(PATIENCE_S), harness.connect(self.errand.url) as client:
            headers = {"Idempotency-Key": key} if key else {}
            response = await client.request(method, path, body, headers)
            return response.status, json.loads(await response.read() or "null")

    async def call(self, method: str, path: str, body: object = None) -> Any:
        status, said = await self.request(method, path, body)
        require(status < 300, f"{method} {path} gave {status}: {said}")
        return said

    def message(self, name: str, kind: str, **fields: object) -> dict[str, object]:
        """In a session of its own, which needs no approvals."""
        usual = {"session_id": name, "work_dir": str(self.errand.work), "permissions": "allow_all"}
        return {"content": f"order:{name}:{kind}", **usual, **fields}

    async def begin(self, name: str, kind: str = "answer", **fields: object) -> str:
        _, run = await self.request("POST", "/v1/send?wait=0", self.message(name, kind, **fields))
        require("run_id" in run, f"{name} was refused: {run}")
        return str(run["run_id"])

    async def reaches(self, run: str, *statuses: str) -> Any:
        async def look() -> Any:
            _, seen = await self.request("GET", f"/v1/runs/{run}?wait=1")
            return (
                seen if seen.get("status") in ("done", "failed", "cancelled", *statuses) else None
            )

        return await until(f"the run {run}", look)

    async def finishes(self, run: str, name: str) -> None:
        seen = await self.reaches(run)
        require(seen["text"] == answer_to(name), f"{name} was not answered: {seen}")

    async def turn(self, name: str, kind: str = "answer") -> None:
        await self.finishes(await self.begin(name, kind), name)

    async def question(self, name: str) -> tuple[str, str]:
        """A run that waits to run a command, and the path that takes the answer."""
        run = await self.begin(name, "command", permissions="ask")
        return run, f"/v1/pending/{(await self.reaches(run, 'waiting'))['pending'][0]['id']}"

    async def firings(self, schedule: Any) -> list[str]:
        history = await self.call("GET", f"/v1/schedules/{schedule['id']}/firings")
        return [firing["status"] for firing in history["firings"]]

    async def has_fired(self, schedule: Any) -> None:
        """Just once."""

        async def ended() -> list[str]:
            return [status for status in await self.firings(schedule) if status != "running"]

        require(await until("the firing", ended) == ["done"], f"{await self.firings(schedule)}")

    def effects(self) -> collections.Counter[str]:
        return collections.Counter((self.errand.work / "effects").read_text().split())

    def ran_once(self, name: str) -> None:
        """And the model was told how it went."""
        require(self.effects()[name] == 1, f"{name} ran {self.effects()[name]} times")
        told = self.model.results[name]
        require([it.startswith("It ran.") for it in told] == [True], f"{name}: {str(told)[:300]}")

    async def cli(self, *words: str) -> tuple[int | None, str]:
        process = await asyncio.create_subprocess_exec(
            self.errand.binary,
            *words,
            env=self.errand.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        try:
            said, _ = await asyncio.wait_for(process.communicate(), PATIENCE_S)
        except BaseException:
            process.kill()
            raise
        return process.returncode, " ".join(said.decode().split())

    async def says(self, words: str, *command: str, fails: bool = False) -> None:
        code, said = await self.cli(*command)
        require(
            words in said and bool(code) >= fails, f"{command} gave {code}, not {words}: {said}"
        )


@contextlib.asynccontextmanager
async def rig(
    options: Options,
    config: str = "",
    env: Mapping[str, str] | None = None,
    via: Callable[[str], contextlib.AbstractAsyncContextManager[str]] = contextlib.nullcontext,
    provider_keys: str = "",
) -> AsyncIterator[Rig]:
    """The home is one small disk, and `small` in the work directory another."""
    model = Model()
    with tempfile.TemporaryDirectory() as scratch:
        errand = Daemon(options.binary, Path(scratch).resolve(), env or {})
        # A chat's runs work in the default directory.
        (errand.home.parent / "errand").symlink_to(errand.work)
        (errand.work / "effects").touch()
        with small_disk(errand.home, 48), small_disk(errand.work / "small", 1):
            async with harness.serve(model.serve) as url, via(url) as seen:
                mock = harness.model("mock", seen).replace(
                    "[[models]]", f"{provider_keys}\n[[models]]"
                )
                listen = '[server]\nlisten = "127.0.0.1:0"\n'
                (errand.home / "config.toml").write_text(f"{mock}{config}\n{listen}")
                await errand.start()
                try:
                    yield Rig(errand, model)
                except Exception as error:
                    error.add_note(errand.log.read_text()[-3000:])
                    raise
                finally:
                    await errand.kill()
