"""People at the HTTP API, the dashboard, the terminal UI's socket and `errand ask`."""

import asyncio
import collections
import contextlib
import json
from collections.abc import AsyncIterator
from typing import Any

import harness
from harness import Headers

from .ledger import Order
from .person import LATER_KINDS, Person, Tasks
from .victim import GONE, Victim


class Client(Person):
    """One who is shown questions with their ids, and answers by id."""

    def __init__(self, victim: Victim, tasks: Tasks, session: str) -> None:
        super().__init__(victim, tasks, session)
        self.headers: Headers = {}
        self.offered: set[str] = set()
        # The stored events that reached a client who follows its session.
        self.events: list[Any] = []

    def offer(self, question: Any) -> None:
        if question["session_id"] == self.session and question["id"] not in self.offered:
            self.offered.add(question["id"])
            self.tasks.start(self.decide(question))

    async def decide(self, question: Any) -> None:
        order = self.ledger.named_in(json.dumps(question["args"]))
        self.ledger.see_question(order, question["id"])
        await self.ponder(order)
        decision = {"decision": "approve" if order.approves else "deny"}
        is_confirmation = question["kind"] == "confirm"
        await self.answer(question["id"], decision if is_confirmation else {"answers": order.picks})

    async def answer(self, question: str, answer: object) -> None:
        kills = self.ledger.buried
        status, said = await self.victim.request(
            "POST", f"/v1/pending/{question}", answer, self.headers
        )
        # A try that a kill cut short may have settled it.
        is_settled = status == 200 or (status == 409 and self.ledger.signalled > kills)
        harness.require(is_settled, f"the answer to {question} gave {said}")

    async def post(self, order: Order) -> Any:
        work_dir = str(self.victim.errand.work)
        body = {"content": order.text, "session_id": self.session, "work_dir": work_dir}
        headers = {**self.headers, "Idempotency-Key": order.name}
        status, run = await self.victim.request("POST", "/v1/send?wait=0", body, headers)
        harness.require(status < 300, f"{order.name} was refused: {run}")
        return run

    def take(self, event: Any) -> None:
        if event.get("seq"):
            self.events.append(event)
        if event["type"] in ("run_ended", "schedule_result"):
            self.ledger.hear(event["text"])

    async def check(self) -> None:
        """What came in pieces, from daemon after daemon, must be the stored history."""
        stored = await self.victim.history(self.session)
        await self.ledger.until(lambda: self.events[-1]["seq"] >= stored[-1]["seq"])
        if self.events != stored:
            seen, kept = ({event["seq"] for event in it} for it in (self.events, stored))
            self.ledger.faults.append(
                f"{self.front_end} got {len(self.events)} events of {len(stored)}, "
                f"missing {sorted(kept - seen)} and adding {sorted(seen - kept)}"
            )


class Api(Client):
    """Polls each run."""

    front_end = "API"

    def __init__(self, victim: Victim, tasks: Tasks, session: str) -> None:
        super().__init__(victim, tasks, session)
        self.ended: set[str] = set()

    async def send(self, order: Order) -> bool:
        self.tasks.start(self.follow(await self.post(order)))
        return True

    async def follow(self, run: Any) -> None:
        message = run["run_id"]
        while run["status"] in ("running", "waiting"):
            for question in run["pending"]:
                self.offer(question)
            if run["pending"] and self.sleeps:
                await self.ledger.until(lambda: self.ledger.is_over)
            await asyncio.sleep(0.03)
            run = await self.victim.get(f"/v1/runs/{message}?wait=5")
        harness.require(run["status"] == "done", f"a run ended as {run}")
        # A message that steered has the run of the one before it.
        if run["run_id"] not in self.ended:
            self.ended.add(run["run_id"])
            self.ledger.hear(run["text"])

    async def check(self) -> None:
        for event in await self.victim.history(self.session):
            if event["type"] == "schedule_result":
                self.ledger.hear(event["text"])


class Dashboard(Client):
    """Signs in once, and keeps its two event streams open as a browser does."""

    front_end, kinds = "dashboard", LATER_KINDS

    async def sign_in(self) -> None:
        async with harness.connect(self.victim.errand.url) as client:
            await client.call("POST", f"/v1/sessions/{self.session}/commands", {"text": "/cd ~"})
            code = (await client.call("POST", "/v1/auth/links"))["url"].split("#code=")[1]
            response = await client.request("POST", "/v1/auth/session", {"code": code})
            cookie, proof = response.headers["set-cookie"], (await response.json())["proof"]
        self.headers = {"Authorization": "", "Cookie": cookie.split(";")[0], "Errand-Proof": proof}

    async def send(self, order: Order) -> bool:
        await self.post(order)
        return True

    async def stream(self, path: str) -> AsyncIterator[Any]:
        async for _ in self.victim.lives():
            last = {"Last-Event-ID": str(self.events[-1]["seq"])} if self.events else {}
            with contextlib.suppress(*GONE):
                async with harness.connect(self.victim.errand.url) as client:
                    response = await client.request("GET", path, None, {**self.headers, **last})
                    harness.require(response.status == 200, f"{path} gave {response.status}")
                    async for _, data in response.events():
                        yield json.loads(data)

    async def listen(self) -> None:
        async def events() -> None:
            async for event in self.stream(f"/v1/sessions/{self.session}/events?after=0"):
                self.take(event)

        async def questions() -> None:
            async for listed in self.stream("/v1/pending/events"):
                for question in listed["pending"]:
                    self.offer(question)

        await asyncio.gather(events(), questions())


class Tui(Client):
    """Speaks the terminal UI's protocol. A request with no reply goes again to the next daemon."""

    front_end, kinds = "terminal UI", LATER_KINDS

    def __init__(self, victim: Victim, tasks: Tasks, session: str) -> None:
        super().__init__(victim, tasks, session)
        self.queue: collections.deque[tuple[object, asyncio.Future[Any]]] = collections.deque()

    async def call(self, request: object) -> Any:
        reply: asyncio.Future[Any] = asyncio.Future()
        self.queue.append((request, reply))
        self.ledger.changed()
        return await reply

    async def send(self, order: Order) -> bool:
        say = {"session": self.session, "dir": str(self.victim.errand.work), "text": order.text}
        reply = await self.call({"say": say | {"key": order.name, "shell": self.victim.errand.env}})
        harness.require("ui" in reply, f"{order.name} was refused: {reply}")
        return True

    async def answer(self, question: str, answer: object) -> None:
        kills = self.ledger.buried
        reply = await self.call({"answer": {"question": question, "answer": answer}})
        is_late = "error" in reply and reply["error"]["code"] == "conflict"
        is_settled = "ui" in reply or (is_late and self.ledger.signalled > kills)
        harness.require(is_settled, f"the answer to {question} gave {reply}")

    async def listen(self) -> None:
        async for _ in self.victim.lives():
            with contextlib.suppress(*GONE):
                await self.converse()

    async def converse(self) -> None:
        replies: asyncio.Queue[Any] = asyncio.Queue()

        async def ask() -> None:
            after = self.events[-1]["seq"] if self.events else 0
            terminal.send({"ui": {"watch": {"session": self.session, "after": after}}})
            await replies.get()
            while True:
                await self.ledger.until(lambda: self.queue)
                terminal.send({"ui": self.queue[0][0]})
                reply = await replies.get()
                self.queue.popleft()[1].set_result(reply)

        async with self.victim.terminal() as terminal:
            asking = self.tasks.start(ask())
            try:
                while True:
                    match await terminal.next():
                        case {"news": {"event": event}}:
                            self.take(event)
                        case {"news": {"opened": question}}:
                            self.offer(question)
                        case {"news": {"closed": _}}:
                            pass
                        case reply:
                            replies.put_nowait(reply)
            finally:
                asking.cancel()


class Ask(Person):
    """Runs `errand ask`, which starts a daemon by itself when it loses one."""

    front_end = "`errand ask`"
    kinds = ("answer", "command", "edit", "mcp", "subagent")

    async def send(self, order: Order) -> bool:
        order.approves = True
        process = await self.victim.spawn("ask", "--json", "-p", "allow_all", order.text)
        printed, said = await process.communicate()
        harness.require(process.returncode == 0, f"{order.name}: {said.decode()}")
        self.ledger.hear(json.loads(printed)["text"])
        return True

    async def work(self) -> None:
        while not self.ledger.is_over:
            await self.carry_out(self.chance.choice(self.kinds))
            # Often away, so that the trial starts most daemons, and can kill them as they start.
            await asyncio.sleep(self.chance.random() * 2)
