"""The daemon with a large home, a long session, a large context, many streams, and everything on."""

import asyncio
import contextlib
import json
import sqlite3
import statistics
import time
from collections.abc import AsyncIterator
from pathlib import Path

import api
import chat
import harness
import long_work
import mcp_server
import provider
import subject
from harness import Daemon, Exchange, Table, median_ms, require


async def restart(errand: Daemon) -> float:
    """Seconds from the spawn to a first answer."""
    return await errand.restart(lambda client: client.turn("hi", work_dir=str(errand.work)))


async def large_home(binary: Path, table: Table, scale: int) -> None:
    async with (
        harness.serve(api.seed_model) as url,
        harness.daemon(binary, harness.model("mock", url)) as errand,
    ):
        empty = median_ms([await restart(errand) for _ in range(15)])
    async with (
        harness.serve(api.seed_model) as url,
        harness.daemon(binary, harness.model("mock", url)) as errand,
    ):
        await errand.turn(api.SEED_TEXT, "seed")
        await errand.kill()
        sessions = 10_000 // scale
        api.fill(errand.home / "errand.db", [25] * sessions, api.Prose())
        with contextlib.closing(sqlite3.connect(errand.home / "errand.db")) as db, db:
            db.execute(
                "INSERT OR IGNORE INTO runs (id, session_id, first_seq, last_seq)"
                " SELECT run_id, session_id, min(seq), max(seq) FROM journal GROUP BY run_id"
            )
            [(records,)] = db.execute("SELECT count(*) FROM journal WHERE session_id != 'seed'")
        full = median_ms([await restart(errand) for _ in range(15)])
    measure = f"a start with {records:,} records in {sessions:,} sessions, against an empty home"
    table.row(measure, f"{full:.1f} ms, {full / empty:.2f}x", "1.5x")


async def reopening(binary: Path, table: Table, turns: int, window: int) -> None:
    async with harness.serve(long_work.Models().main) as url:
        config = harness.model("mock", url) + f"context_window = {window}\n"
        config += "[budget]\ndaily_tokens = 10_000_000_000\n"
        async with harness.daemon(binary, config) as errand:
            prose = api.Prose()
            for _ in range(turns):
                await errand.turn(prose.message(), "long")
            times = []
            for _ in range(5):
                await restart(errand)
                times.append((await errand.turn("One more.", "long")).seconds)
    measure = f"reopening {turns:,} turns in a {window:,}-token window, with the next turn"
    table.row(measure, f"{median_ms(times):.1f} ms", "20 ms")


async def large_context(binary: Path, table: Table) -> None:
    figures = {}
    async with provider.running() as remote:
        for name in "errand", "relay":
            spec = json.loads(json.dumps(subject.load(name, binary)).replace("128000", "1000000"))
            if not subject.is_installed(spec):
                continue
            async with subject.started(spec, remote) as daemon:
                await remote.reset(keep_bodies=False)
                prose = api.Prose()
                while not (sent := await remote.requests()) or sent[-1]["bytes"] < 500_000:
                    await daemon.turn("s", "\n".join(prose.message() for _ in range(15)))
                paths = daemon.write_files(50, 100)
                runs = (
                    [[path] for path in paths[first : first + 10]] for first in range(0, 50, 10)
                )
                times = [await daemon.tool_turn("s", "read_tool", rounds) for rounds in runs]
                require((await remote.requests())[-1]["bytes"] > 500_000, "the context shrank")
                figures[name] = statistics.median(times) / 11
    ratio = f", {figures['errand'] / figures['relay']:.2f}x" if "relay" in figures else ""
    measure = "a round at 500 KB of context, against the relay"
    table.row(measure, f"{figures['errand']:.1f} ms{ratio}", "1.5x")


async def streaming(binary: Path, table: Table, scale: int) -> None:
    """Each token is an event and an HTTP chunk of its own, and 200 replies advance together."""
    clients, tokens = 200, 2000 // scale

    async def answer(exchange: Exchange) -> None:
        token = provider.event("t0ken ")
        exchange.begin()
        for _ in range(tokens // 10):
            exchange.writer.write(b"%x\r\n%b\r\n" % (len(token), token) * 10)
            await asyncio.sleep(0)
        exchange.send(provider.event({}, "stop") + provider.DONE)
        exchange.end()

    async def listen(errand: Daemon) -> None:
        async with harness.connect(errand.url) as client:
            response = await client.request("POST", "/v1/send", {"content": "go", "stream": True})
            deltas, _ = (await response.read()).split(b"event: assistant_message")
        require(deltas.count(b"t0ken") == tokens, "tokens were lost or repeated")

    async with harness.serve(answer) as url:
        config = harness.model("mock", url) + "context_window = 128000\n"
        async with harness.daemon(binary, config) as errand:
            began = time.perf_counter()
            await asyncio.gather(*(listen(errand) for _ in range(clients)))
            rate = clients * tokens / (time.perf_counter() - began)
    table.row(f"streaming to {clients} clients, tokens a second", f"{rate:,.0f}", "100,000")


async def idling(errand: Daemon, table: Table, seconds: float) -> None:
    # Threads that start-up needed end after ten seconds, and take their counts with them.
    await asyncio.sleep(12)
    before = errand.cpu_ms()
    await asyncio.sleep(seconds)
    share = (errand.cpu_ms() - before) / 1000 / seconds
    figure = f"{errand.memory_mib():.1f} MiB, {share:.3%}"
    table.row("idle with both bots and 3 MCP servers: memory, CPU", figure, "25 MiB, 0.1%")


async def post(platform: chat.Platform, text: str, reply: str) -> None:
    def replies() -> int:
        return sum(reply in shown for shown in platform.texts.values())

    before = replies()
    platform.post(chat.FIRST_USER, text)
    async with asyncio.timeout(20):
        while replies() == before:
            await asyncio.sleep(0.01)


async def every_front_end(
    errand: Daemon, model: provider.Provider, platforms: list[chat.Platform], table: Table
) -> None:
    await errand.turn("hi", "everywhere")
    for platform in platforms:
        await post(platform, "/sessions everywhere", "")
    for number in range(49):
        (errand.work / f"{number}.txt").write_text(f"A line of file {number}.\n" * 40)
        text = provider.directive(str(number), "read_files", [[{"paths": [f"{number}.txt"]}]])
        if number % 4 < 2:
            await post(platforms[number % 4], text, "done")
        elif number % 4 == 2:
            await errand.turn(text, "everywhere")
        else:
            ask = await asyncio.create_subprocess_exec(
                *(errand.binary, "ask", "--session", "everywhere", text),
                env=errand.env,
                cwd=errand.work,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.DEVNULL,
                stderr=asyncio.subprocess.DEVNULL,
            )
            require(await ask.wait() == 0, "errand ask failed")
    bodies = [request["body"] for request in model.log]
    last = json.dumps(bodies[-1])
    expected = ["skill-19", "mcp__server2", *(f"A line of file {number}." for number in range(49))]
    require(all(text in last for text in expected), "the turns were not one conversation")
    cached, total = provider.cached_of(bodies)
    measure = "50 turns from four front ends, with 20 skills and 3 MCP servers: cached bytes"
    table.row(measure, f"{cached / total:.1%}", "90%")


@contextlib.asynccontextmanager
async def everything_on(
    binary: Path, model: provider.Provider, platforms: list[chat.Platform]
) -> AsyncIterator[Daemon]:
    """A daemon with both bots, 3 MCP servers and 20 skills."""
    async with contextlib.AsyncExitStack() as stack:
        url = await stack.enter_async_context(harness.serve(model.serve))
        config = harness.model("mock", url) + "context_window = 128000\n" + mcp_server.config(3)
        for platform in platforms:
            url = await stack.enter_async_context(platform.running())
            config += f'[{platform.name}]\napi_url = "{url}"\nowners = [{chat.FIRST_USER}]\n'
        env = {f"{platform.name.upper()}_BOT_TOKEN": chat.TOKEN for platform in platforms}
        errand = await stack.enter_async_context(harness.daemon(binary, config, env))
        for number in range(20):
            skill = errand.home / "skills" / f"skill-{number}"
            skill.mkdir(parents=True)
            about = f"name: skill-{number}\ndescription: How to do chore {number}, step by step."
            (skill / "SKILL.md").write_text(f"---\n{about}\n---\nDo it.\n")
        for platform in platforms:
            await asyncio.wait_for(platform.connected.wait(), 120)
        yield errand


async def main(binary: Path, scale: int) -> None:
    table = Table()
    await large_home(binary, table, scale)
    for turns, window in (2000, 128_000), (2000, 16_000), (20_000, 16_000):
        await reopening(binary, table, turns // scale, window)
    await large_context(binary, table)
    await streaming(binary, table, scale)
    model, platforms = provider.Provider(), [chat.Telegram(), chat.Discord()]
    async with everything_on(binary, model, platforms) as errand:
        await idling(errand, table, 20 / scale)
        await every_front_end(errand, model, platforms, table)


if __name__ == "__main__":
    options = harness.arguments(__doc__).parse_args()
    asyncio.run(main(options.binary, 10 if options.quick else 1))
