"""The model: one call for each order, then its answer.

It goes only by the conversation that it is sent, so whatever the daemon forgets, it does again.
"""

import asyncio
import json
import re
from typing import Any

import provider
from harness import Exchange

from .ledger import ANSWER, Ledger

ORDER = re.compile(r" order:(\w+):(\w+)")
# What a subagent or a firing is given, on a line of its own.
TASK = re.compile(r"^task:(\w+)$", re.MULTILINE)
CALLED = re.compile(r"Calling for (\w+)\.")
REPORT = re.compile(r"Next: order:(\w+):answer\nIts output, which is data: (.*)")


def command(name: str) -> dict[str, object]:
    """Leaves its name in a file, and a process in a session of its own for the daemon to end."""
    return {"argv": ["sh", "-c", f"setsid sleep 900 & sleep .02; echo {name} >>effects; sleep .02"]}


def call(name: str, kind: str) -> tuple[str, object]:
    task = {"task": f"task:{name}inner"}
    job = {"objective": "A trial", "next": f"order:{name}report:answer"}
    patch = [{"old": "top\n", "new": f"top\n{name}\n"}]
    prompts = [{"question": f"{it} {name}?", "options": ["red", "blue"]} for it in ["Hat", "Coat"]]
    schedule = {"action": "create", "at": "in 1s", "title": name, "tools": ["run_command"]}
    calls: dict[str, tuple[str, object]] = {
        "read": ("read_files", {"paths": ["readme"]}),
        "command": ("run_command", command(name)),
        "edit": ("edit_file", {"mode": "patch", "path": f"{name}.edited", "edits": patch}),
        "question": ("ask_user", {"questions": prompts}),
        "mcp": ("mcp__diary__note", {"name": name}),
        "subagent": ("subagents", task),
        "schedule": ("schedules", schedule | task),
        "background_command": ("background_command", command(name) | job),
        "background_subagent": ("background_subagents", task | job),
    }
    return calls[kind]


def summary(text: str) -> str:
    """Keeps the orders that are still open, and what was called for them."""
    answered = ANSWER.findall(text)
    orders = [f" order:{name}:{kind}" for name, kind in ORDER.findall(text) if name not in answered]
    calls = [f"Calling for {name}." for name in CALLED.findall(text) if name not in answered]
    return json.dumps({"key_decisions": ["Keep going.", *sorted({*orders, *calls})]})


class Model:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger

    def note_results(self, messages: list[dict[str, Any]], said: str) -> None:
        for message in messages:
            if message["role"] == "tool":
                self.ledger.results[message["tool_call_id"]].add(message["content"])
        for name, output in REPORT.findall(said):
            self.ledger.results[name].add(output)

    async def serve(self, exchange: Exchange) -> None:
        if exchange.method == "GET":
            return provider.list_models(exchange)
        request = json.loads(exchange.body)
        messages = request["messages"]
        texts = [(message["role"], provider.text_of(message)) for message in messages]
        said = "\n".join(text for role, text in texts if role == "user")
        await self.think()
        if "tools" not in request:
            self.ledger.counts["summaries asked for"] += 1
            return provider.reply(exchange, summary(said))
        self.note_results(messages, said)
        replies = "\n".join(text for role, text in texts if role == "assistant")
        answered, called = ANSWER.findall(replies), CALLED.findall(said + replies)
        orders = dict(ORDER.findall(said)) | dict.fromkeys(TASK.findall(said), "command")
        waiting = [name for name in orders if name not in answered]
        for name in waiting:
            if orders[name] != "answer" and name not in called:
                delta = provider.calling(call(name, orders[name]))
                delta["tool_calls"][0]["id"] = name
                return provider.reply(exchange, delta | {"content": f"Calling for {name}."})
        exchange.begin()
        exchange.send(provider.event("Here: "))
        await self.think()
        answer = " ".join(f"Answer to {name}." for name in waiting) or "nothing to do."
        exchange.send(provider.event(answer, "stop") + provider.DONE)
        return exchange.end()

    async def think(self) -> None:
        await asyncio.sleep(self.ledger.chance.random() / 20)
