"""A person in a private chat, who sees nothing but the bot's messages and their buttons."""

import asyncio
import itertools
import re

from .ledger import ANSWER, NAME, Order
from .person import LATER_KINDS, Person, Tasks
from .platforms import Message, Platform
from .victim import Victim

# What a chat shows only while a run lasts: the line of a call, or the start of a reply.
PASSING = re.compile(r"⏳.*|Here:\s*", re.DOTALL)
NO_JOB = re.compile(rf"no running job .*?({NAME.pattern})")


def answers_in(message: Message) -> list[str]:
    return ANSWER.findall(message.text) + NO_JOB.findall(message.text)


class Chatter(Person):
    kinds = (*LATER_KINDS, "slash")

    def __init__(self, victim: Victim, tasks: Tasks, platform: Platform, user: int) -> None:
        super().__init__(victim, tasks, "")
        self.platform, self.user, self.front_end = platform, user, platform.name
        self.heard: set[str] = set()

    async def send(self, order: Order) -> bool:
        if order.kind == "slash":
            return await self.platform.command(self.user, "jobs", order.name)
        self.platform.post(self.user, order.text)
        return True

    async def listen(self) -> None:
        offered = set()
        while True:
            message = await self.platform.unread[self.user].get()
            for name in set(answers_in(message)) - self.heard:
                self.heard.add(name)
                self.ledger.hear(f"Answer to {name}.")
            if message.buttons and message.id not in offered:
                offered.add(message.id)
                self.tasks.start(self.decide(message))

    async def decide(self, message: Message) -> None:
        order = self.ledger.named_in(message.text)
        self.ledger.see_question(order)
        await self.ponder(order)
        # A late word about a repeated question would answer the next one.
        may_write = "reply with one" in message.text and self.ledger.unanswered([order])
        label = "Approve" if order.approves else "Deny"
        if order.kind == "question":
            label = order.picks["Coat" in message.text]
        elif may_write and self.chance.random() < 0.2:
            self.platform.post(self.user, "yes" if order.approves else "no")
            # It counts only if the bot knows by then that it has shown the question.
            await asyncio.sleep(0.5)
        if message.buttons:
            is_old = self.ledger.buried > message.latest
            self.ledger.counts["presses of buttons from before a kill"] += is_old
            await self.platform.press(message, label)

    async def check(self) -> None:
        """A message may be there in excess only if a kill came while it was being sent."""
        sent = self.platform.chats[self.user]
        shown = [message for message in sent if not message.is_deleted]
        said = {message.id: answers_in(message) or [message.text] for message in shown}
        last = {words: number for number, all_words in said.items() for words in all_words}
        following = {it.id: later.latest for it, later in itertools.pairwise(sent)}
        for name in self.heard - last.keys():
            self.ledger.faults.append(f"{self.front_end}: the answer to {name} was taken back")
        for message in shown:
            is_repeat = any(NAME.search(it) and last[it] != message.id for it in said[message.id])
            is_stale = bool(message.buttons or PASSING.fullmatch(message.text))
            if not (is_repeat or is_stale):
                continue
            what = "repeated messages" if is_repeat else "drafts and buttons left behind"
            self.ledger.counts[f"{self.front_end}: {what}"] += 1
            if following.get(message.id, self.ledger.signalled) <= message.earliest:
                self.ledger.faults.append(f"{self.front_end}: no kill explains {message}")
            elif is_repeat and self.front_end == "discord":
                self.ledger.faults.append(f"discord: a nonce should have prevented {message}")
