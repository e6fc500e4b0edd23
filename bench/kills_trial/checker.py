"""The verdict, from what people, the model, the work directory and the kernel saw.

It reads neither the database nor the logs.
"""

import asyncio
import collections
import contextlib
import json
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from .ledger import PATIENCE_S, Order
from .victim import Victim

UNKNOWN, DENIED = "outcome is unknown", "denied this call"
# How the model is told that a call has taken effect.
SUCCESS = {"command": "exit code 0", "edit": "changed (", "mcp": "Noted."}


class Checker:
    def __init__(self, victim: Victim) -> None:
        self.victim, self.ledger = victim, victim.ledger
        self.effects: collections.Counter[str] = collections.Counter()

    @contextlib.asynccontextmanager
    async def patience(self, fault: Callable[[], str]) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(PATIENCE_S):
                yield
        except TimeoutError:
            raise RuntimeError(fault()) from None

    async def watch_questions(self) -> None:
        """Each daemon must list every question that nobody has answered, and none that is past."""
        ledger, waiting = self.ledger, dict[str, Order]()
        async for _ in self.victim.lives():
            answered = set(ledger.answers)
            listed = {it["id"]: it for it in (await self.victim.get("/v1/pending"))["pending"]}
            for question, order in waiting.items():
                if question not in listed and order.decided_after is None:
                    ledger.faults.append(f"the question of {order} was lost")
            waiting = {it: ledger.named_in(json.dumps(listed[it]["args"])) for it in listed}
            for question, order in waiting.items():
                order.questions.add(question)
                if answered.issuperset(order.owed):
                    ledger.faults.append(f"the question of {order} came back")
            await asyncio.sleep(0.05)

    async def await_answers(self, orders: list[Order]) -> None:
        async with self.patience(lambda: f"no answer to {self.ledger.unanswered(orders)}"):
            await self.ledger.until(lambda: not self.ledger.unanswered(orders))

    async def await_jobs(self, spared: set[str]) -> None:
        """Those that are running now, firings too, but for those of the `spared` sessions."""

        async def running() -> set[str]:
            jobs = (await self.victim.get("/v1/jobs"))["jobs"]
            return {job["id"] for job in jobs if job["session_id"] not in spared}

        left = await running()
        async with self.patience(lambda: f"the jobs {left} do not end"):
            while left := left & await running():
                await asyncio.sleep(0.03)

    async def await_no_orphans(self) -> None:
        def names() -> list[str]:
            return [Path(f"/proc/{pid}/cmdline").read_text() for pid in self.victim.orphans()]

        async with self.patience(lambda: f"these outlived their daemon: {names()}"):
            while self.victim.orphans():
                await asyncio.sleep(0.01)

    async def await_rest(self) -> None:
        """Until every schedule has fired, and the chats have all that they are owed."""
        async with self.patience(lambda: "schedules or deliveries do not end"):
            while True:
                pages = await self.victim.pages("/v1/schedules", "schedules")
                lasts = [schedule["last"] for page in pages for schedule in page]
                is_fired = all(last and last["ended_at"] for last in lasts)
                if is_fired and not (await self.victim.get("/v1/pairing"))["undelivered"]:
                    return
                await asyncio.sleep(0.2)

    async def check_orders(self) -> None:
        ledger, work = self.ledger, self.victim.errand.work
        for path in [work / "effects", *work.glob("*.edited")]:
            self.effects.update(word for word in path.read_text().split() if word != "top")
        schedules = collections.defaultdict(list)
        for page in await self.victim.pages("/v1/schedules", "schedules"):
            for schedule in page:
                firings = await self.victim.get(f"/v1/schedules/{schedule['id']}/firings")
                schedules[schedule["title"]].append([it["status"] for it in firings["firings"]])
        ledger.counts["side effects"] = self.effects.total()
        ledger.counts["schedules that fired"] = len(schedules)
        for name, results in ledger.results.items():
            ledger.counts["calls reported as interrupted"] += UNKNOWN in str(results)
            if len(results) > 1:
                ledger.faults.append(f"{name} had several results: {results}")
        for name, times in (self.effects | ledger.answers).items():
            if times > 1:
                ledger.faults.append(f"{name} was done or answered {times} times")
        for order in (it for it in ledger.orders.values() if not it.is_refused):
            if fault := self.fault_of(order, schedules[order.name]):
                told = {name: it for name, it in ledger.results.items() if order.name in name}
                ledger.faults.append(f"{fault}: {order}, of which the model was told {told}")

    def result(self, name: str) -> str:
        return "".join(self.ledger.results.get(name, []))

    def fault_of(self, order: Order, firings: list[list[str]]) -> str | None:
        name, inner, kind = order.name, f"{order.name}inner", order.kind
        if self.ledger.unanswered([order]):
            return "not answered"
        if len(order.questions) > 1:
            return "asked twice"
        if kind in ("answer", "slash", "read"):
            return None
        if order.decided_after is None and order.front_end != "`errand ask`":
            return "not asked"
        if kind == "question":
            wanted = "1. {}\n2. {}".format(*order.picks)
            return None if wanted in self.result(name) else "other answers"
        if "subagent" in kind:
            told = self.result(order.owed[-1])
            return self.fault_of_call(order, inner) if f"to {inner}." in told else "no subagent"
        if kind == "schedule" and order.approves:
            if not firings and UNKNOWN in self.result(name):
                return None
            if firings != [["done"]] or not self.ledger.answers[inner]:
                return f"fired as {firings}, and told {self.ledger.answers[inner]} times"
            return self.fault_of_call(order, inner)
        return "scheduled unasked" if firings else self.fault_of_call(order, name)

    def fault_of_call(self, order: Order, name: str) -> str | None:
        """What the model was told must be what happened."""
        told = self.result(name)
        if not order.approves:
            return None if DENIED in told and not self.effects[name] else "done though denied"
        if order.kind == "background_command":
            told = self.result(order.owed[-1])
        has_worked = SUCCESS.get(order.kind, SUCCESS["command"]) in told and self.effects[name]
        return None if has_worked or UNKNOWN in told else "not done"
