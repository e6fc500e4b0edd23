"""Kills the daemon at random moments under mixed work, and checks from outside what came of it.

People at every front end ask for answers, commands, edits, MCP calls, questions, subagents,
background jobs and schedules, in sessions so small that they are summarised often. Three more leave
a question open from before the first kill until after the last. Linux only.
"""

import asyncio
import collections
import json
import logging
import random
import signal
import sys
from pathlib import Path

import chat
import harness
from harness import Table
from kills_trial import diary, platforms
from kills_trial.chatter import Chatter
from kills_trial.checker import Checker
from kills_trial.clients import Api, Ask, Dashboard, Tui
from kills_trial.ledger import Ledger
from kills_trial.model import Model
from kills_trial.person import Person, Tasks
from kills_trial.victim import Victim

# Errand gives up a run that it has resumed five times to no avail, so every fourth daemon is left
# alone until the work that it found is done.
CALM_EVERY = 4
USERS = [chat.FIRST_USER + number for number in range(3)]
BUDGET = "[budget]\ndaily_tokens = 1_000_000_000_000\n"
PACE = "edit_interval_s = 0.03\nmessage_interval_s = 0\ncalls_per_second = 10000\n"


async def kill_often(checker: Checker, people: list[Person], kills: int, seed: int) -> None:
    victim, ledger, chance = checker.victim, checker.ledger, random.Random(seed)
    sleepers = {person.session for person in people if person.sleeps}
    for number in range(kills):
        ledger.is_calm = number % CALM_EVERY == 0
        ledger.changed()
        moment = "work" if ledger.is_calm else chance.choice(["start-up", "recovery", "work"])
        if moment != "start-up" or not await victim.kill_while_starting():
            await victim.start()
            if ledger.is_calm:
                found = [order for person in people if not person.sleeps for order in person.open]
                await asyncio.gather(checker.await_answers(found), checker.await_jobs(sleepers))
                await checker.await_no_orphans()
            moment = "work" if moment == "work" else "recovery"
            await asyncio.sleep(chance.expovariate(1 / (0.2 if moment == "work" else 0.015)))
            await victim.kill()
        ledger.counts[f"kills during {moment}"] += 1
    ledger.is_calm = ledger.is_over = True
    await victim.start()
    ledger.changed()


async def conduct(victim: Victim, bots: list[platforms.Platform], kills: int, seed: int) -> None:
    checker, ledger = Checker(victim), victim.ledger
    async with Tasks() as tasks:
        dashboard = Dashboard(victim, tasks, "web")
        await dashboard.sign_in()
        people: list[Person] = [dashboard, Tui(victim, tasks, "tui"), Ask(victim, tasks, "")]
        people += [Api(victim, tasks, session) for session in ["api0", "api1"]]
        people += [Chatter(victim, tasks, bot, user) for bot in bots for user in USERS[1:]]
        sleepers: dict[str, Person] = {
            "subagent": Api(victim, tasks, "asleep"),
            "command": Chatter(victim, tasks, bots[0], USERS[0]),
            "question": Chatter(victim, tasks, bots[1], USERS[0]),
        }
        everyone = [*people, *sleepers.values()]
        for person in everyone:
            tasks.start(person.listen())
        tasks.start(checker.watch_questions())
        work = []
        async with checker.patience(lambda: "the trial cannot begin"):
            while (await victim.get("/v1/mcp/servers"))["servers"][0]["state"] != "ready":
                await asyncio.sleep(0.02)
            # Discord has no way to tell a bot of a chat that began while it was away.
            await asyncio.gather(*(bot.connected.wait() for bot in bots))
            await asyncio.gather(*(person.carry_out("answer") for person in people))
            for kind, person in sleepers.items():
                person.sleeps = True
                work.append(tasks.start(person.carry_out(kind)))
            await ledger.until(lambda: len(ledger.asked()) == len(sleepers))
        work += [tasks.start(person.work()) for person in people]

        await kill_often(checker, everyone, kills, seed)
        await checker.await_answers(list(ledger.orders.values()))
        async with checker.patience(lambda: "the front ends do not come to rest"):
            await asyncio.gather(*work)
            # Behind any "yes" that came too late, and so is a message of its own.
            await asyncio.gather(*(person.carry_out("answer") for person in everyone))
            await checker.await_rest()
            await asyncio.gather(*(person.check() for person in everyone))
        await checker.check_orders()
        tasks.cancel_all()
    await victim.kill()
    await checker.await_no_orphans()


async def trial(binary: Path, ledger: Ledger, kills: int, seed: int) -> None:
    # So that it ends what it has started.
    asyncio.get_running_loop().add_signal_handler(
        signal.SIGTERM, signal.raise_signal, signal.SIGINT
    )
    telegram, discord = platforms.Telegram(ledger), platforms.Discord(ledger)
    async with (
        harness.serve(Model(ledger).serve) as model_url,
        telegram.running() as telegram_url,
        discord.running() as discord_url,
    ):
        server = json.dumps([sys.executable, "-BIS", diary.__file__, "work/effects"])
        config = harness.model("mock", model_url) + f"context_window = 6000\n{BUDGET}"
        config += f"[mcp.diary]\ncommand = {server}\n"
        for name, url in {"telegram": telegram_url, "discord": discord_url}.items():
            config += f'[{name}]\napi_url = "{url}"\nowners = {USERS}\n{PACE}'
        env = dict.fromkeys(["TELEGRAM_BOT_TOKEN", "DISCORD_BOT_TOKEN"], chat.TOKEN)
        async with harness.daemon(binary, config, env) as errand:
            # A chat's runs work in the default directory.
            (errand.home.parent / "errand").symlink_to(errand.work)
            for name in ["effects", "readme"]:
                (errand.work / name).touch()
            victim = Victim(errand, ledger)
            try:
                await conduct(victim, [telegram, discord], kills, seed)
            finally:
                await victim.end_all()


def report(ledger: Ledger) -> None:
    accepted = [order for order in ledger.orders.values() if not order.is_refused]
    counts = collections.Counter(f"messages from {order.front_end}" for order in accepted)
    counts.update(ledger.counts)
    counts["questions"] = len(ledger.asked())
    spanning = (order.decided_after != order.asked_after for order in ledger.asked())
    counts["questions answered after a kill"] = sum(spanning)
    table = Table()
    table.row("kills", f"{sum(n for it, n in counts.items() if it.startswith('kills')):,}")
    for measure, count in sorted(counts.items(), key=lambda it: (": " in it[0], it[0])):
        table.row(measure, f"{count:,}")
    table.row("unanswered, repeated, lost or orphaned", str(len(ledger.faults)), "0")


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, help="default: 1,000, or 12 with --quick")
    options = parser.parse_args()
    # It warns of each write to a daemon that has been killed.
    logging.getLogger("asyncio").setLevel(logging.ERROR)
    ledger, kills = Ledger(options.seed), options.kills or (12 if options.quick else 1000)
    try:
        asyncio.run(trial(options.binary, ledger, kills, options.seed))
        report(ledger)
    finally:
        sys.stderr.writelines(f"{fault}\n" for fault in ledger.faults)
    sys.exit(bool(ledger.faults))


if __name__ == "__main__":
    main()
