"""What a person does at any front end: gives orders, steers them, and answers their questions."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Sequence

from .ledger import Order
from .victim import Victim

KINDS = ["answer", "read", "command", "edit", "question", "mcp", "subagent", "schedule"]
# For the front ends that a later reply can reach.
LATER_KINDS = [*KINDS, "background_command", "background_subagent"]


class Tasks(asyncio.TaskGroup):
    """The first to fail ends the trial."""

    def __init__(self) -> None:
        super().__init__()
        self.running: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = self.create_task(work)
        self.running.add(task)
        task.add_done_callback(self.running.discard)
        return task

    def cancel_all(self) -> None:
        for task in self.running:
            task.cancel()


class Person(ABC):
    front_end: str
    kinds: Sequence[str] = KINDS

    def __init__(self, victim: Victim, tasks: Tasks, session: str) -> None:
        self.victim, self.ledger, self.tasks, self.session = victim, victim.ledger, tasks, session
        self.chance = self.ledger.chance
        # One who sleeps leaves a question open from before the first kill until after the last.
        self.sleeps = False
        self.open: list[Order] = []

    @abstractmethod
    async def send(self, order: Order) -> bool:
        """Says whether it was accepted. If so, it is never sent again."""

    async def listen(self) -> None:
        """Takes in what arrives unasked, for ever."""

    async def check(self) -> None:
        """Notes the faults that only this front end can see, once all is quiet."""

    async def work(self) -> None:
        while not self.ledger.is_over:
            await self.carry_out(self.chance.choice(self.kinds))

    async def carry_out(self, kind: str) -> None:
        # A message would deny an open confirmation, so only a run that has none is steered.
        for each in [kind, "answer"] if kind == "read" else [kind]:
            order = self.ledger.order(each, self.front_end)
            if each == "edit":
                (self.victim.errand.work / f"{order.name}.edited").write_text("top\n")
            self.open.append(order)
            order.is_refused = not await self.send(order)
            await asyncio.sleep(self.chance.random() / 20)
        await self.ledger.until(lambda: not self.ledger.unanswered(self.open))
        self.open = []
        self.ledger.changed()

    async def ponder(self, order: Order) -> None:
        """Returns when it is time to answer the order's question, often after another kill."""
        ledger, seen = self.ledger, self.ledger.buried
        await asyncio.sleep(self.chance.random() / 20)
        if self.sleeps:
            await ledger.until(lambda: ledger.is_over)
        elif self.chance.random() < 0.4:
            await ledger.until(lambda: ledger.buried > seen or ledger.is_calm)
        if order.decided_after is None:
            order.decided_after = ledger.signalled
