"""Telegram and Discord, each with what it does and does not keep for a bot that is away."""

import asyncio
import collections
import contextlib
import json
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, urlsplit

import chat
from harness import Exchange

from .ledger import Ledger


@dataclass
class Message:
    """One of the bot's, as it stands."""

    id: int
    user: int
    # The bounds on the number of the daemon that sent it.
    earliest: int
    latest: int
    text: str
    # The data of each label.
    buttons: dict[str, str]
    is_deleted: bool = False


class Platform(chat.Platform):
    """Private chats, each of which has its user's id."""

    def __init__(self, ledger: Ledger) -> None:
        super().__init__()
        self.ledger = ledger
        self.messages: dict[int, Message] = {}
        self.chats: dict[int, list[Message]] = collections.defaultdict(list)
        # What each chat's person has yet to read.
        self.unread: dict[int, asyncio.Queue[Message]] = collections.defaultdict(asyncio.Queue)

    def write(self, user: int, edited: int | None, text: str, buttons: dict[str, str]) -> Message:
        if edited:
            message = self.messages[edited]
            message.text, message.buttons = text, buttons
        else:
            bounds = self.ledger.buried, self.ledger.signalled
            message = Message(next(self.ids), user, *bounds, text, buttons)
            self.messages[message.id] = message
            self.chats[user].append(message)
        self.unread[user].put_nowait(message)
        self.ledger.changed()
        return message

    async def lag(self) -> None:
        """Between doing and answering, where a kill leaves the bot in doubt."""
        await asyncio.sleep(self.ledger.chance.random() / 100)

    @abstractmethod
    async def press(self, message: Message, label: str) -> None:
        """Returns once the press is the daemon's to lose."""

    @abstractmethod
    async def command(self, user: int, name: str, argument: str) -> bool:
        """Says whether it was accepted."""


class Telegram(Platform, chat.Telegram):
    """Keeps messages and presses until the bot has asked for later ones."""

    async def press(self, message: Message, label: str) -> None:
        number, place = next(self.ids), {"id": message.user, "type": "private"}
        press = {
            "id": str(number),
            "from": {"id": message.user, "is_bot": False, "first_name": "User"},
            "message": {"message_id": message.id, "date": 1, "chat": place},
            "data": message.buttons[label],
        }
        self.updates.append({"update_id": number, "callback_query": press})
        self.news.set()

    async def command(self, user: int, name: str, argument: str) -> bool:
        self.post(user, f"/{name} {argument}")
        return True

    async def serve(self, exchange: Exchange) -> None:
        method, params = exchange.path.rsplit("/", 1)[1].lower(), json.loads(exchange.body)
        if "chat_id" not in params:
            return await chat.Telegram.serve(self, exchange)
        number = params.get("message_id")
        if number and self.messages[number].is_deleted:
            why = f"Bad Request: message to {'edit' if 'text' in params else 'delete'} not found"
            return chat.answer(exchange, {"ok": False, "error_code": 400, "description": why}, 400)
        if method == "deletemessage":
            self.messages[number].is_deleted = True
        elif "text" in params:
            rows = params.get("reply_markup", {}).get("inline_keyboard", [])
            buttons = {it["text"]: it["callback_data"] for row in rows for it in row}
            number = self.write(params["chat_id"], number, params["text"], buttons).id
        await self.lag()
        sent = {"message_id": number} if "text" in params else True
        return chat.answer(exchange, {"ok": True, "result": sent})


class Discord(Platform, chat.Discord):
    """Keeps messages in each channel's history. A press or a command reaches only a bot that is
    connected, and is shown as failed unless the bot acknowledges it."""

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self.live: asyncio.StreamWriter | None = None
        self.history: dict[int, list[dict[str, Any]]] = collections.defaultdict(list)
        self.nonces: dict[str, Message] = {}
        self.acknowledged: set[int] = set()

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        ended = (OSError, asyncio.IncompleteReadError, asyncio.CancelledError)
        with contextlib.closing(writer), contextlib.suppress(*ended):
            self.live = None
            await super().converse(reader, writer)
            self.live = writer
            self.ledger.changed()
            await reader.read()
        if self.live is writer:
            self.live = None
        self.ledger.changed()

    def as_json(self, number: int, channel: int, author: int, text: str) -> dict[str, Any]:
        return {
            "id": str(number),
            "channel_id": str(channel),
            "author": {"id": str(author), "username": "user", "bot": author == chat.BOT},
            "type": 0,
            "content": text,
            "timestamp": "2027-01-01T00:00:00Z",
            **dict.fromkeys(["pinned", "mention_everyone", "tts"], False),
            **{name: [] for name in ["mentions", "mention_roles", "attachments", "embeds"]},
        }

    def post(self, user: int, text: str) -> None:
        self.history[user].append(self.as_json(next(self.ids), user, user, text))
        if self.live:
            self.dispatch("MESSAGE_CREATE", self.history[user][-1])

    async def interact(self, user: int, fields: dict[str, object]) -> tuple[int, object]:
        """Its id, and the connection that it went over."""
        await self.ledger.until(lambda: self.live)
        number = next(self.ids)
        interaction = {
            "id": str(number),
            "application_id": str(chat.BOT),
            "channel_id": str(user),
            "user": {"id": str(user), "username": "user"},
            "token": "token",
            "version": 1,
            "locale": "en-US",
            "entitlements": [],
            "attachment_size_limit": 1,
        }
        self.dispatch("INTERACTION_CREATE", interaction | fields)
        return number, self.live

    async def press(self, message: Message, label: str) -> None:
        """Again for each daemon, for as long as the button is there."""
        data = {"component_type": 2, "custom_id": message.buttons[label]}
        pressed = self.as_json(message.id, message.user, chat.BOT, message.text)
        while message.buttons:
            _, live = await self.interact(
                message.user, {"type": 3, "data": data, "message": pressed}
            )
            await self.until_lost(live, lambda: not message.buttons)

    async def command(self, user: int, name: str, argument: str) -> bool:
        options = [{"type": 3, "name": "value", "value": argument}]
        data = {"id": "1", "name": name, "type": 1, "options": options}
        number, live = await self.interact(user, {"type": 2, "data": data})
        await self.until_lost(live, lambda: number in self.acknowledged)
        return number in self.acknowledged

    async def until_lost(self, live: object, or_else: Callable[[], bool]) -> None:
        await self.ledger.until(lambda: self.live is not live or or_else())

    async def serve(self, exchange: Exchange) -> None:
        address = urlsplit(exchange.path)
        body = json.loads(exchange.body or "{}")
        match exchange.method, address.path.removeprefix("/api/v10/").split("/"):
            case "POST", ["interactions", number, *_]:
                self.acknowledged.add(int(number))
                self.ledger.changed()
                chat.answer(exchange, {})
            case "GET", ["channels", user, "messages"]:
                query = {name: int(values[0]) for name, values in parse_qs(address.query).items()}
                later = [it for it in self.history[int(user)] if int(it["id"]) > query["after"]]
                chat.answer(exchange, later[: query["limit"]][::-1])
            case _, ["channels", _, "messages", number] if self.messages[int(number)].is_deleted:
                chat.answer(exchange, {"code": 10008, "message": "Unknown Message"}, 404)
            case "DELETE", ["channels", _, "messages", number]:
                self.messages[int(number)].is_deleted = True
                await self.lag()
                chat.answer(exchange, {})
            case _, ["channels", user, "messages", *edited]:
                message = self.create(int(user), int(edited[0]) if edited else None, body)
                reply = self.as_json(message.id, message.user, chat.BOT, message.text)
                await self.lag()
                chat.answer(exchange, reply)
            case _, ["channels", _, "typing"]:
                chat.answer(exchange, {})
            case _:
                await chat.Discord.serve(self, exchange)

    def create(self, user: int, edited: int | None, body: dict[str, Any]) -> Message:
        nonce = body["nonce"] if body.get("enforce_nonce") else None
        if nonce in self.nonces:
            self.ledger.counts["discord: repeats that a nonce prevented"] += 1
            return self.nonces[nonce]
        rows = (row["components"] for row in body["components"])
        buttons = {it["label"]: it["custom_id"] for row in rows for it in row}
        message = self.write(user, edited, body["content"], buttons)
        self.nonces.update({nonce: message} if nonce else {})
        return message
