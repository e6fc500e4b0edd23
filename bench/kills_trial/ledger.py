"""What was asked of the daemon and what was seen of it, kept outside of it."""

import asyncio
import collections
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field

# How long anything may take once the daemon is left alone.
PATIENCE_S = 120
NAME = re.compile(r"\bn\d+x")
ANSWER = re.compile(r"Answer to (\w+)\.")


@dataclass
class Order:
    """One message. `kind` says what the model does about it."""

    name: str
    kind: str
    front_end: str
    approves: bool
    # One for each prompt of `ask_user`.
    picks: list[str]
    # The ids under which its question was shown.
    questions: set[str] = field(default_factory=set)
    # The number of kills when the question was first seen, and when it was first answered.
    asked_after: int | None = None
    decided_after: int | None = None
    # The person was told that it did not get through.
    is_refused: bool = False

    @property
    def text(self) -> str:
        return f"{'Some words to fill the window. ' * 25}order:{self.name}:{self.kind}"

    @property
    def owed(self) -> list[str]:
        """The names under which it is answered. A background job's report is answered too."""
        has_job = self.kind.startswith("background") and (self.approves or "subagent" in self.kind)
        return [self.name, f"{self.name}report"] if has_job else [self.name]


class Ledger:
    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self.orders: dict[str, Order] = {}
        # How often each answer has reached the person who was owed it.
        self.answers: collections.Counter[str] = collections.Counter()
        # What the model was told of the call that it made for each name.
        self.results: dict[str, set[str]] = collections.defaultdict(set)
        self.counts: collections.Counter[str] = collections.Counter()
        self.faults: list[str] = []
        # A kill counts as signalled just before it, and as buried once all that the daemon sent has
        # been read. So `signalled` is never below the number of the daemon that a request is from,
        # and `buried` never above it.
        self.signalled = self.buried = 0
        self.is_calm, self.is_over = True, False
        self.news = asyncio.Event()

    def order(self, kind: str, front_end: str) -> Order:
        name, picks = f"n{len(self.orders)}x", self.chance.choices(["red", "blue"], k=2)
        self.orders[name] = Order(name, kind, front_end, self.chance.random() < 0.85, picks)
        return self.orders[name]

    def named_in(self, text: str) -> Order:
        return self.orders[NAME.findall(text)[0]]

    def hear(self, text: str) -> None:
        self.answers.update(ANSWER.findall(text))
        self.changed()

    def see_question(self, order: Order, question: str | None = None) -> None:
        order.questions.update([question] if question else [])
        if order.asked_after is None:
            order.asked_after = self.signalled
        self.changed()

    def asked(self) -> list[Order]:
        return [order for order in self.orders.values() if order.asked_after is not None]

    def unanswered(self, orders: list[Order]) -> list[Order]:
        accepted = (order for order in orders if not order.is_refused)
        return [order for order in accepted if not all(self.answers[name] for name in order.owed)]

    def changed(self) -> None:
        self.news.set()
        self.news = asyncio.Event()

    async def until(self, holds: Callable[[], object]) -> None:
        """Looks again after every `changed`."""
        while not holds():
            await self.news.wait()
