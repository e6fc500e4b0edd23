"""Kills the daemon at random moments under mixed work, and checks from outside what came of it.

Clients of the API and a Telegram chat ask for plain answers, commands, subagents and schedules, in
sessions so small that they are summarised often. Each command adds its message's name to a file.
"""

import asyncio
import collections
import contextlib
import itertools
import json
import random
import re
from pathlib import Path
from typing import Any

import chat
import harness
import long_work
import provider
from harness import Daemon, Exchange, Table

KINDS = ["answer", "command", "command", "subagent", "schedule"]
ORDER = re.compile(r"order:(\w+):(\w+)")
# In the command line of every command, to find those that outlive the daemon.
MARK = f"kills-trial-{random.getrandbits(64)}"
PATIENCE_S = 120
GONE = (OSError, asyncio.IncompleteReadError)


class Model:
    """Makes one call for the newest order, and then answers it. It notes what it is told."""

    def __init__(self, chance: random.Random) -> None:
        self.chance, self.summaries = chance, 0
        self.results: dict[str, set[str]] = collections.defaultdict(set)

    def call(self, name: str, kind: str) -> tuple[str, object]:
        if kind == "command":
            script = f"sleep 0.02; echo {name} >> effects; sleep 0.02"
            return "run_command", {"argv": ["sh", "-c", script, MARK]}
        task = f"order:{name}_inner:command"
        if kind == "subagent":
            return "subagents", {"task": task}
        return "schedules", {
            "action": "create",
            "at": "in 2s",
            "task": task,
            "tools": ["run_command"],
        }

    async def serve(self, exchange: Exchange) -> None:
        request = json.loads(exchange.body)
        await asyncio.sleep(self.chance.random() / 30)
        if "tools" not in request:
            self.summaries += 1
            return provider.reply(exchange, long_work.SUMMARY)
        said = "".join(it["content"] for it in request["messages"] if it["role"] == "user")
        (name, kind), last = ORDER.findall(said)[-1], request["messages"][-1]
        if last["role"] == "tool":
            self.results[name].add(last["content"])
        elif kind != "answer":
            return provider.reply(exchange, provider.calling(self.call(name, kind)))
        return provider.reply(exchange, f"Answer to {name}.")


class Trial:
    def __init__(self, errand: Daemon, model: Model, telegram: chat.Telegram) -> None:
        self.errand, self.model, self.telegram, self.chance = errand, model, telegram, model.chance
        self.is_killing, self.is_up = True, asyncio.Event()
        self.is_up.set()
        self.orders: dict[str, str] = {}
        self.questions: set[str] = set()
        self.faults: list[str] = []

    def order(self, client: str) -> tuple[str, str]:
        """Its name and its text."""
        name = f"{client}{len(self.orders)}"
        self.orders[name] = self.chance.choice(KINDS)
        return name, f"{'Some words to fill the window. ' * 30}order:{name}:{self.orders[name]}"

    async def request(
        self, method: str, path: str, body: object = None, key: str = ""
    ) -> tuple[int, Any]:
        """Tries until a daemon answers."""
        while True:
            await self.is_up.wait()
            with contextlib.suppress(*GONE):
                async with harness.connect(self.errand.url) as client:
                    headers = {"Idempotency-Key": key} if key else {}
                    response = await client.request(method, path, body, headers)
                    return response.status, json.loads(await response.read() or "null")
            await asyncio.sleep(0.01)

    async def api_client(self, session: str) -> None:
        """Once a message is accepted, it is never sent again."""
        while self.is_killing:
            name, text = self.order(session)
            body = {"content": text, "session_id": session, "work_dir": str(self.errand.work)}
            _, run = await self.request("POST", "/v1/send?wait=0", body, name)
            async with asyncio.timeout(PATIENCE_S):
                while run.get("status") in ("running", "waiting"):
                    await asyncio.sleep(0.02)
                    _, run = await self.request("GET", f"/v1/runs/{run['run_id']}?wait=5")
            if run.get("text") != f"Answer to {name}.":
                self.faults.append(f"{name} was not answered: {run}")

    async def chat_client(self) -> None:
        while self.is_killing:
            name, text = self.order("chat")
            self.telegram.post(chat.FIRST_USER, text)
            async with asyncio.timeout(PATIENCE_S):
                while not any(f"Answer to {name}." in it for it in self.telegram.texts.values()):
                    await asyncio.sleep(0.05)

    async def owner(self) -> None:
        """Approves each question after a while. It must be listed until then, and not after."""
        while True:
            _, listed = await self.request("GET", "/v1/pending")
            await asyncio.sleep(self.chance.random() / 10)
            _, still = await self.request("GET", "/v1/pending")
            for question in (it["id"] for it in listed["pending"]):
                if question in self.questions or question not in json.dumps(still):
                    self.faults.append(f"question {question} was lost, or came back answered")
                self.questions.add(question)
                status, said = await self.request(
                    "POST", f"/v1/pending/{question}", {"decision": "approve"}
                )
                if status not in (200, 409):
                    self.faults.append(f"the answer to {question} gave {said}")

    async def killer(self, kills: int) -> None:
        for _ in range(kills):
            await asyncio.sleep(self.chance.expovariate(1 / 0.3))
            self.is_up.clear()
            await self.errand.kill()
            for attempt in itertools.count():
                if not (left := survivors()):
                    break
                harness.require(attempt < 1000, f"processes outlived the daemon: {left}")
                await asyncio.sleep(0.01)
            await self.errand.start()
            self.is_up.set()
        self.is_killing = False

    async def check_schedules(self) -> None:
        async with asyncio.timeout(PATIENCE_S):
            while True:
                schedules, cursor = [], "?limit=100"
                while cursor:
                    _, page = await self.request("GET", f"/v1/schedules{cursor}")
                    schedules += page["schedules"]
                    cursor = page["next_cursor"] and f"?limit=100&cursor={page['next_cursor']}"
                if all(it.get("last") and it["last"]["status"] != "running" for it in schedules):
                    break
                await asyncio.sleep(0.5)
        made = collections.Counter(it["text"] for it in schedules)
        self.faults += [f"{task} was scheduled twice" for task, times in made.items() if times > 1]
        for schedule in schedules:
            _, history = await self.request("GET", f"/v1/schedules/{schedule['id']}/firings")
            if [firing["status"] for firing in history["firings"]] != ["done"]:
                self.faults.append(f"{schedule['text']} did not fire just once: {history}")

    def check_effects(self) -> collections.Counter[str]:
        effects = collections.Counter((self.errand.work / "effects").read_text().split())
        self.faults += [f"{name} ran {times} times" for name, times in effects.items() if times > 1]
        for name, results in self.model.results.items():
            if len(results) > 1:
                self.faults.append(f"{name} had several results: {results}")
            if any("exit code 0" in result for result in results) and name not in effects:
                self.faults.append(f"{name} was reported done, and did not run")
        return effects


def survivors() -> list[str]:
    found = []
    for path in (process / "cmdline" for process in Path("/proc").glob("[0-9]*")):
        with contextlib.suppress(OSError):
            found += [path.parent.name] * (MARK.encode() in path.read_bytes())
    return found


async def main(binary: Path, kills: int, seed: int) -> None:
    model, telegram = Model(random.Random(seed)), chat.Telegram()
    async with harness.serve(model.serve) as model_url, telegram.running() as url:
        config = harness.model("mock", model_url) + "context_window = 6000\n"
        config += f'[telegram]\napi_url = "{url}"\nowners = [{chat.FIRST_USER}]\n'
        async with harness.daemon(binary, config, {"TELEGRAM_BOT_TOKEN": chat.TOKEN}) as errand:
            # A chat's runs work in the default directory.
            (errand.home.parent / "errand").symlink_to(errand.work)
            trial = Trial(errand, model, telegram)
            async with asyncio.TaskGroup() as group:
                owner = group.create_task(trial.owner())
                clients = [trial.api_client(session) for session in "abcd"]
                await asyncio.gather(trial.killer(kills), trial.chat_client(), *clients)
                await trial.check_schedules()
                owner.cancel()
            effects = trial.check_effects()
    told = [result for results in model.results.values() for result in results]
    table = Table()
    for measure, count in {
        "kills": kills,
        "messages": len(trial.orders),
        "questions": len(trial.questions),
        "summaries": model.summaries,
        "commands that took effect": len(effects),
        "calls reported as interrupted": sum("unknown" in result for result in told),
    }.items():
        table.row(measure, f"{count:,}")
    table.row("lost, repeated or orphaned", str(len(trial.faults)), "0")
    harness.require(not trial.faults, "\n".join(trial.faults))


if __name__ == "__main__":
    parser = harness.arguments(__doc__)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    asyncio.run(main(options.binary, 30 if options.quick else 1000, options.seed))
