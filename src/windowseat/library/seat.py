"""The engine as a library. `blocking.py` offers the same without `await`."""

import time
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from cachetools import LRUCache

from windowseat.conversation import ChatRequest, Delta, Json, Message
from windowseat.engine import Engine, Turn
from windowseat.errors import InvalidRequest, NotFound
from windowseat.fitting import Report
from windowseat.library.fit import Fitted, fitted, plain, read_tiers
from windowseat.memory import Caller
from windowseat.memory.handle import AsyncMemory
from windowseat.settings import load_settings
from windowseat.store import Scope
from windowseat.wire import ollama
from windowseat.wire.messages import read_message, write_models_call

UNOBSERVED_HELD = 256


class Ask(TypedDict, total=False):
    """The keywords of `chat`, `stream`, `fit` and `session`."""

    user: str
    agent: str
    conversation: str
    system: Mapping[str, str] | str
    tools: Iterable[Any] | None
    max_tokens: int
    think: bool | str
    format: Json | str
    options: Json


@dataclass(frozen=True)
class Reply:
    """A whole reply, or one part of a stream."""

    text: str
    reasoning: str
    tool_calls: list[Json]
    report: Report

    @property
    def message(self) -> Json:
        """To append to the history."""
        message: Json = {"role": "assistant", "content": self.text}
        if self.tool_calls:
            message["tool_calls"] = self.tool_calls
        return message


class AsyncWindowseat:
    """Chats with a model server, each request fitted to its window, with memory."""

    def __init__(
        self,
        upstream: str | None = None,
        *,
        config: str | Path | None = None,
        _clock: Callable[[], float] = time.time,
        **settings: Any,
    ) -> None:
        """Takes any setting by name. What is not given comes from the environment and the settings file."""
        self._engine = Engine.of(load_settings(Path(config) if config else None, upstream=upstream, **settings), _clock)
        self._unobserved: LRUCache[str, Turn] = LRUCache(UNOBSERVED_HELD)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Waits until every finished exchange is stored."""
        await self._engine.aclose()

    async def chat(self, model: str, messages: Iterable[Any], **ask: Unpack[Ask]) -> Reply:
        return _whole([part async for part in self.stream(model, messages, **ask)])

    async def stream(self, model: str, messages: Iterable[Any], **ask: Unpack[Ask]) -> AsyncGenerator[Reply, None]:
        """Yields parts as they come, and an empty one at the end."""
        async with self._engine.chat(_read(model, messages, ask), self._caller(ask)) as (report, parts):
            async for part in parts:
                delta = part if isinstance(part, Delta) else Delta()
                calls = list(map(write_models_call, delta.calls))
                yield Reply(delta.text, delta.reasoning, calls, report)

    async def fit(self, model: str, messages: Iterable[Any], **ask: Unpack[Ask]) -> Fitted:
        """For your own client. Pass its reply to `observe`, or nothing is remembered."""
        turn = await self._engine.fit(_read(model, messages, ask), self._caller(ask))
        self._unobserved[turn.report["id"]] = turn
        return fitted(turn.prompt, turn.report)

    async def observe(self, id: str | None, reply: Any) -> None:
        """`reply` is the text, or the assistant's message."""
        (given,) = [{"role": "assistant", "content": reply}] if isinstance(reply, str) else plain([reply])
        message = read_message(given, 0)
        if (turn := self._unobserved.pop(id or "", None)) is None:
            raise NotFound(f"No fitted request with the id {id!r} awaits a reply. Observe each `seat.fit` once.")
        await self._engine.record(turn, Message("assistant", message.parts, message.calls))

    def session(self, model: str, **ask: Unpack[Ask]) -> "AsyncSession":
        return AsyncSession(self, model, ask)

    def memory(self, user: str, agent: str = "") -> AsyncMemory:
        return AsyncMemory(self._engine.memories, Scope(user, agent))

    def _caller(self, ask: Ask) -> Caller:
        user = ask.get("user", self._engine.settings.user)
        return Caller(Scope(user or "", ask.get("agent") or ""), ask.get("conversation") or "")


class AsyncSession:
    """A chat that holds its own history. A turn that fails or is abandoned leaves no trace in it."""

    def __init__(self, seat: AsyncWindowseat, model: str, ask: Ask) -> None:
        self.messages: list[Any] = []
        self._seat, self._model, self._ask = seat, model, ask

    async def say(self, *said: str | Json) -> Reply:
        """Takes the user's text, or whole messages such as tool results."""
        return _whole([part async for part in self.stream(*said)])

    async def stream(self, *said: str | Json) -> AsyncGenerator[Reply, None]:
        new = [{"role": "user", "content": entry} if isinstance(entry, str) else entry for entry in said]
        parts = []
        async with aclosing(self._seat.stream(self._model, [*self.messages, *new], **self._ask)) as stream:
            async for part in stream:
                parts.append(part)
                yield part
        self.messages += [*new, _whole(parts).message]


def _whole(parts: list[Reply]) -> Reply:
    text = "".join(part.text for part in parts)
    reasoning = "".join(part.reasoning for part in parts)
    return Reply(text, reasoning, [call for part in parts for call in part.tool_calls], parts[-1].report)


def _read(model: str, messages: Iterable[Any], ask: Ask) -> ChatRequest:
    if unknown := ask.keys() - Ask.__annotations__.keys():
        remedy = f"Use one of: {', '.join(Ask.__annotations__)}. Sampling settings go in options={{...}}."
        raise InvalidRequest(f"There is no keyword {unknown.pop()!r}. {remedy}")
    limit = {"num_predict": ask["max_tokens"]} if ask.get("max_tokens") else {}
    body = {"model": model, "messages": plain(messages), "tools": plain(ask.get("tools"))}
    body |= {"think": ask.get("think"), "format": ask.get("format"), "options": (ask.get("options") or {}) | limit}
    request = ollama.read_request(body)
    return replace(request, conversation=replace(request.conversation, tiers=read_tiers(ask.get("system"))))
