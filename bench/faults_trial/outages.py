"""The cases of `faults.py` in which nothing can be written for a while."""

import asyncio
import contextlib
import functools
import random
import sqlite3
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence

import chat
from harness import require

from . import chats
from .rig import Case, Options, Rig, answer_to, filled, rig, until

# How long a case leaves the daemon to run into the fault.
LINGER_S = 0.7


@contextlib.contextmanager
def locked(it: Rig) -> Iterator[None]:
    with contextlib.closing(sqlite3.connect(it.database, timeout=60, isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        yield


class Outage:
    """Begins when every stage is ready for it, and ends when all have had their look."""

    def __init__(self, it: Rig, words: str, stages: int, chats: Sequence[chat.Platform]) -> None:
        self.it, self.words, self.chats = it, words, chats
        self.all, self.fault = asyncio.Barrier(stages), contextlib.ExitStack()

    @contextlib.asynccontextmanager
    async def lasting(self) -> AsyncIterator[None]:
        if await self.all.wait() == 0:
            is_full = self.words == "full"
            self.fault.enter_context(filled(self.it.errand.home) if is_full else locked(self.it))
        await self.all.wait()
        yield
        await asyncio.sleep(LINGER_S)
        if await self.all.wait() == 0:
            await self.refuses("POST", "/v1/send", self.it.message("refused", "answer"))
            await self.it.says(self.words, "status")
            await self.it.says(self.words, "doctor", fails=True)
            self.fault.close()
        await self.all.wait()

    async def refuses(self, method: str, path: str, body: object) -> None:
        status, said = await self.it.request(method, path, body)
        require(status == 503 and self.words in str(said), f"{path} gave {status}: {said}")


async def accepting(it: Rig, outage: Outage) -> None:
    async with outage.lasting():
        await outage.refuses("POST", "/v1/send", it.message("lost", "command", session_id="new"))
    await it.turn("new")
    history = await it.call("GET", "/v1/sessions/new/history")
    require("order:lost" not in str(history), "a message that was refused was stored")


async def mid_stream(it: Rig, outage: Outage, name: str = "stream", kind: str = "answer") -> None:
    gate = it.model.gates[name] = asyncio.Event()
    run = await it.begin(name, kind)
    await until("the request", lambda: it.model.asked[name])
    async with outage.lasting():
        gate.set()
        await asyncio.sleep(LINGER_S)
        require(not it.effects()[name], "a command ran that was not on record")
    await it.finishes(run, name)
    require(it.model.asked[name] == 1 + (kind != "answer"), "a reply was paid for twice")


async def before_a_command(it: Rig, outage: Outage) -> None:
    await mid_stream(it, outage, "before", "command")
    it.ran_once("before")


async def after_a_command(it: Rig, outage: Outage) -> None:
    """Its output is long, so all of it is to be kept in a file."""
    run = await it.begin("after", "slow")
    await until("the command", lambda: it.effects()["after"])
    async with outage.lasting():
        (it.errand.work / "go-after").touch()
    await it.finishes(run, "after")
    it.ran_once("after")
    told = "".join(it.model.results["after"])
    for file in (it.errand.home / "outputs").rglob("*.*"):
        require(str(file) not in told or "\n60000" in file.read_text(), f"{file} is not whole")


async def in_a_subagent(it: Rig, outage: Outage) -> None:
    gate = it.model.gates["parent_inner"] = asyncio.Event()
    run = await it.begin("parent", "subagent")
    await until("the subagent", lambda: it.model.asked["parent_inner"])
    async with outage.lasting():
        gate.set()
    await it.finishes(run, "parent")
    it.ran_once("parent_inner")
    require(answer_to("parent_inner") in str(it.model.results["parent"]), "its answer was lost")


async def answering(it: Rig, outage: Outage) -> None:
    run, question = await it.question("asks")
    async with outage.lasting():
        await outage.refuses("POST", question, {"decision": "approve"})
    require(not it.effects()["asks"], "an answer that was refused took effect")
    await it.call("POST", question, {"decision": "approve"})
    await it.finishes(run, "asks")
    it.ran_once("asks")


async def firing(it: Rig, outage: Outage) -> None:
    draft = {"task": "order:fired:command", "at": "in 2s", "tools": ["run_command"]}
    schedule = await it.call("POST", "/v1/schedules", {**draft, "work_dir": str(it.errand.work)})
    async with outage.lasting():
        await asyncio.sleep(2)
    await it.has_fired(schedule)
    it.ran_once("fired")


async def in_chats(it: Rig, outage: Outage) -> None:
    """One chat's reply is under way, and another's first message arrives."""
    gate = asyncio.Event()
    for platform in outage.chats:
        it.model.gates[f"{platform.name}0"] = gate
        await platform.connected.wait()
        platform.post(chat.FIRST_USER, f"order:{platform.name}0:answer")
    await until("the requests", lambda: all(it.model.asked[f"{p.name}0"] for p in outage.chats))
    async with outage.lasting():
        gate.set()
        for platform in outage.chats:
            platform.post(chat.FIRST_USER + 1, f"order:{platform.name}1:answer")
            told = functools.partial(chats.times_shown, platform, "take your message")
            await until(f"a word on {platform.name}", told)
    for platform in outage.chats:
        for name in (f"{platform.name}0", f"{platform.name}1"):
            await chats.is_answered(platform, name)
            shown = chats.times_shown(platform, answer_to(name))
            require((shown, it.model.asked[name]) == (1, 1), f"{name} was answered twice")


Stage = Callable[[Rig, Outage], Coroutine[None, None, None]]
STAGES: dict[str, Stage] = {
    "accepting a message": accepting,
    "in the middle of a reply": mid_stream,
    "before a command": before_a_command,
    "after a command with long output": after_a_command,
    "in a subagent": in_a_subagent,
    "answering a question": answering,
    "as a schedule fires": firing,
    "in Telegram and Discord": in_chats,
}


async def staged(words: str, stages: Sequence[Stage], options: Options) -> None:
    telegram, discord = platforms = chat.Telegram(), chats.Discord()
    async with (
        chats.running(telegram) as (one, env),
        chats.running(discord) as (other, more),
        rig(options, one + other, env | more) as it,
    ):
        outage = Outage(it, words, len(stages), platforms)
        with outage.fault:
            async with asyncio.TaskGroup() as group:
                for stage in stages:
                    group.create_task(stage(it, outage))
        problems = (await it.call("GET", "/v1/status"))["problems"]
        require(words not in str(problems), f"the status still says {problems}")
        log = it.errand.home / "logs" / "errand.log"
        await it.turn("last")
        await until("the log to go on", lambda: 'session="last"' in log.read_text())


async def short_lock(options: Options) -> None:
    async with rig(options) as it:
        with locked(it):
            turn = asyncio.create_task(it.turn("patient", "command"))
            await asyncio.sleep(0.5)
        await turn
        it.ran_once("patient")


async def starting(options: Options) -> None:
    """With a run to resume. A daemon that cannot start must say why."""
    async with rig(options) as it:
        gate = it.model.gates["resumed"] = asyncio.Event()
        run = await it.begin("resumed", "command")
        await it.errand.kill()
        gate.set()
        with filled(it.errand.home):
            await it.errand.start()
            await it.says("full", "status")
            await it.errand.kill()
            it.database.with_name("errand.db-shm").unlink()
        with filled(it.errand.home):
            await it.says("full", "serve", fails=True)
            await it.says("space", "doctor", fails=True)
        await it.errand.start()
        await it.finishes(run, "resumed")
        it.ran_once("resumed")


async def own_files(options: Options) -> None:
    async with rig(options) as it:
        home, tier = it.errand.home, {"models": [{"name": "mock/bench", "tier": "S"}]}
        changes = {
            "/v1/secrets/NEW": {"value": "a-made-up-value"},
            "/v1/catalog/models": tier,
            "/v1/persona": {"text": "Be terse."},
        }
        await it.call("PUT", "/v1/secrets/OLD", {"value": "another-made-up-value"})
        await it.call("PUT", "/v1/persona", {"text": "Be kind."})
        files = [
            home / name for name in ("secrets.json", "secret.key", "config.toml", "persona.md")
        ]
        before = [file.read_bytes() for file in files]
        with filled(home):
            for path, body in changes.items():
                status, said = await it.request("PUT", path, body)
                require(
                    status in (409, 503) and "space" in str(said), f"{path} gave {status}: {said}"
                )
            upload = it.message("upload", "answer", attachments=[{"name": "a.txt", "data": "YQ=="}])
            status, said = await it.request("POST", "/v1/send", upload)
            require(status == 503, f"an attachment gave {status}: {said}")
        require(before == [file.read_bytes() for file in files], "a refused change left its mark")
        require(not list(home.glob(".tmp*")), "a refused change left a file")
        for path, body in changes.items():
            await it.call("PUT", path, body)


async def editing(options: Options) -> None:
    async with rig(options) as it:
        small = it.errand.work / "small"
        (small / "notes").write_text("old\n")
        with filled(small):
            await it.turn("notes", "edit")
        require("space" in str(it.model.results["notes"]), f"told {it.model.results['notes']}")
        require([file.read_text() for file in small.iterdir()] == ["old\n"], "the file suffered")
        edits = await it.call("GET", "/v1/sessions/notes/edits")
        require(not edits["edits"], f"an edit that failed is in the history: {edits}")
        # There is room for the call, and none for the copy that would undo it.
        (small / "large").write_text(old := "old line\n" * 90_000)
        with filled(it.errand.home, leaving=650_000):
            run = await it.begin("large", "edit")
            await until("the tool's result", lambda: it.model.results["large"])
        await it.finishes(run, "large")
        require((small / "large").read_text() == old, "a file was changed with no way back")


async def flapping(options: Options) -> str:
    """The disk fills, nearly or wholly, and empties again at random under mixed work."""
    chance, names, refused = random.Random(options.seed), list[str](), 0
    async with rig(options) as it:

        async def client(session: str) -> None:
            nonlocal refused
            while not flaps.done():
                names.append(name := f"{session}{len(names)}")
                message = it.message(name, "command", session_id=session)
                while (sent := await it.request("POST", "/v1/send?wait=0", message, name))[
                    0
                ] == 503:
                    refused += 1
                    await asyncio.sleep(0.1)
                await it.finishes(sent[1]["run_id"], name)

        async def flap() -> None:
            for _ in range(8 if options.quick else 150):
                with filled(it.errand.home, leaving=chance.choice([0, chance.randrange(600_000)])):
                    await asyncio.sleep(chance.random() / 2)
                await asyncio.sleep(chance.random() / 3)

        async with asyncio.TaskGroup() as group:
            flaps = group.create_task(flap())
            for session in "abc":
                group.create_task(client(session))
        for name in names:
            it.ran_once(name)
            require(it.model.asked[name] == 2, f"a reply to {name} was paid for twice")
        await it.says("database intact", "doctor")
    return f"{len(names)} commands ran once each, {refused} sends were refused"


CASES = [
    *(
        Case(f"{fault}, {name}", functools.partial(staged, words, stages), len(stages) > 1)
        for fault, words in [("Locked database", "locked"), ("Full disk", "full")]
        for name, stages in [
            ("at every stage at once", list(STAGES.values())),
            *((name, [stage]) for name, stage in STAGES.items()),
        ]
    ),
    Case("Locked database, for a moment", short_lock, is_quick=False),
    Case("Full disk, at start-up", starting),
    Case("Full disk, changing secrets, configuration and persona", own_files),
    Case("Full disk, under `edit_file` and its history", editing),
    Case("Full disk, on and off", flapping),
]
