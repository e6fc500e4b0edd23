"""The cases of `faults.py` in which Errand's files are damaged."""

import contextlib
import random
import sqlite3

from harness import require

from .rig import Case, Options, Rig, rig

PAGE = 4096
LOG_HEADER, FRAME = 32, 24 + PAGE


def stored(it: Rig) -> tuple[bytes, bytes]:
    log = it.database.with_name("errand.db-wal")
    return it.database.read_bytes(), log.read_bytes() if log.exists() else b""


def ruin_table(it: Rig, table: str, chance: random.Random) -> None:
    """Empties the log, so that the page is read from the file."""
    with contextlib.closing(sqlite3.connect(it.database, timeout=60)) as db:
        require(not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0], "no checkpoint")
        (page,) = db.execute(
            "SELECT rootpage FROM sqlite_schema WHERE name = ?", [table]
        ).fetchone()
    with it.database.open("r+b") as file:
        file.seek((page - 1) * PAGE)
        file.write(b"\xff" + chance.randbytes(PAGE - 1))


async def page(options: Options, table: str, is_running: bool) -> None:
    async with rig(options) as it:
        await it.turn("first", "command")
        await it.call("GET", "/v1/search?q=first")
        if not is_running:
            await it.errand.stop()
        ruin_table(it, table, random.Random(options.seed))
        before = stored(it)
        try:
            if not is_running:
                await it.errand.start()
        except RuntimeError as error:
            require("damaged" in str(error), f"{error}")
        else:
            for session in ("first", "other"):
                status, said = await it.request("POST", "/v1/send", it.message(session, "command"))
                require(status == 503 and "damaged" in str(said), f"{status}: {said}")
            status, said = await it.request(
                "POST", "/v1/notes", {"text": "In a table that is sound"}
            )
            require(status == 503, f"a damaged database took a note: {status} {said}")
            await it.says("damaged", "status")
        await it.says("errand restore", "doctor", fails=True)
        if it.errand.process.returncode is None:
            await it.errand.stop()
        require(stored(it) == before, "a damaged database was written to")
        require(it.effects() == {"first": 1}, f"{it.effects()}")


async def pages(options: Options, is_running: bool) -> None:
    for table in ["journal"] if options.quick else ["journal", "runs", "sessions"]:
        await page(options, table, is_running)


async def at_rest(options: Options) -> None:
    await pages(options, is_running=False)


async def in_use(options: Options) -> None:
    await pages(options, is_running=True)


async def log(options: Options) -> str:
    """Anywhere but in the last commit, where damage looks just like a write that was cut short."""
    chance, rounds = random.Random(options.seed), 2 if options.quick else 25
    for number in range(rounds):
        async with rig(options) as it:
            began = len(stored(it)[1])
            for name in "abc":
                await it.turn(name, "command")
            ended = len(stored(it)[1])
            await it.turn("last")
            await it.errand.kill()
            at = chance.randrange(began, ended) if number else chance.randrange(LOG_HEADER - 8)
            with it.database.with_name("errand.db-wal").open("r+b") as file:
                file.seek(at)
                file.write(chance.randbytes(chance.choice([8, 512, PAGE])))
            before = stored(it)
            await it.errand.start()
            await it.says("log was damaged", "status")
            (kept,) = (it.errand.home / "backups").iterdir()
            copies = (kept / "errand.db").read_bytes(), (kept / "errand.db-wal").read_bytes()
            require(copies == before, "the damaged files were not kept")
            await it.turn("next", "command")
            require(set(it.effects().values()) == {1}, f"done twice: {it.effects()}")
    return f"{rounds} places"


async def small_files(options: Options) -> None:
    noise = random.Random(options.seed).randbytes(200)
    async with rig(options) as it:
        await it.call("PUT", "/v1/secrets/KEPT", {"value": "a-made-up-value"})
        for name in ("secrets.json", "secret.key", "config.toml", "token"):
            file = it.errand.home / name
            sound = file.read_bytes()
            for damaged in [noise] if options.quick else [noise, bytes(len(sound)), sound[:20]]:
                await it.errand.stop()
                file.write_bytes(damaged)
                await meets_damage(it, name)
                require(file.read_bytes() == damaged, f"{name} was overwritten")
                file.write_bytes(sound)
                if name == "config.toml":
                    await it.errand.start()
        await it.errand.stop()
        await it.errand.start()
        await it.says("secrets 1 stored", "doctor")


async def meets_damage(it: Rig, name: str) -> None:
    if name == "config.toml":
        await it.says(name, "serve", fails=True)
        return await it.says(name, "doctor", fails=True)
    await it.errand.start()
    await it.turn(f"despite_{len(it.model.asked)}")
    if name == "token":
        # Whatever it holds is the token, for the daemon and for terminals alike.
        return await it.says("pid", "status")
    status, said = await it.request("PUT", "/v1/secrets/NEW", {"value": "another-made-up-value"})
    require(status == 409 and name in str(said), f"{status}: {said}")
    return await it.says(name, "doctor", fails=True)


CASES = [
    Case("Damaged page, at rest", at_rest),
    Case("Damaged page, under a running daemon", in_use),
    Case("Damaged write-ahead log", log),
    Case("Damaged secrets, key, configuration and token", small_files),
]
