"""What a model refuses, learned from its own errors, since no list of models stays true for long.

A refusal teaches a lesson: a setting to leave out, or another way to ask that the error points to. The request is
then sent again. A lesson is kept only once a request has succeeded with it, and only for requests of the same sort.
"""

import re
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import replace

from cachetools import LRUCache

from windowseat.backends.upstream import Parts
from windowseat.conversation import ChatRequest, Json, compact
from windowseat.errors import PromptRefused, UpstreamError
from windowseat.wire.fields import without
from windowseat.wire.outgoing import QUIET

LESSONS_HELD = 256
REFUSING = (400, 404, 422)
EFFORT = "reasoning_effort"
# Beside the numbers and switches, these only tune a reply. A grammar or a schema is a promise, and is never dropped.
TUNING = ("logit_bias", "verbosity", "chat_template_kwargs")

Send = Callable[[ChatRequest, frozenset[str]], AbstractAsyncContextManager[Parts]]


class Refusals:
    """One model's lessons."""

    def __init__(self, other_ways: Collection[str]) -> None:
        """Each other way to ask is named by the words with which an error points to it."""
        self._other_ways = other_ways
        self._kept: LRUCache[str, None] = LRUCache(LESSONS_HELD)

    def lessons(self, request: ChatRequest) -> frozenset[str]:
        return frozenset(name for name in self._candidates(request) if _key(name, request) in self._kept)

    def settings(self, request: ChatRequest) -> list[str]:
        """Those that the request goes without."""
        return sorted(self.lessons(request) - set(self._other_ways))

    @asynccontextmanager
    async def heeded(self, request: ChatRequest, send: Send) -> AsyncIterator[Parts]:
        """Sends until the request is accepted, or a refusal teaches nothing new."""
        lessons = self.lessons(request)
        async with AsyncExitStack() as stack:
            while True:
                try:
                    parts = await stack.enter_async_context(send(_without_settings(request, lessons), lessons))
                    break
                except UpstreamError as error:
                    named = (name for name in self._candidates(request) if _is_refused(name, error))
                    if (lesson := next((name for name in named if name not in lessons), None)) is None:
                        raise
                    lessons |= {lesson}
            self._kept.update(dict.fromkeys(_key(name, request) for name in lessons))
            yield parts

    def _candidates(self, request: ChatRequest) -> list[str]:
        """What loses least comes first. Of two settings that exclude each other, the temperature stays."""
        return [*self._other_ways, *sorted(_settings(request), key=lambda name: name in ("temperature", EFFORT))]


def _settings(request: ChatRequest) -> Json:
    extra = without(request.extra, *QUIET).items()
    tuning = {name: value for name, value in extra if name in TUNING or isinstance(value, int | float)}
    return request.options | tuning | ({} if request.think is None else {EFFORT: request.think})


def _without_settings(request: ChatRequest, names: frozenset[str]) -> ChatRequest:
    think = None if EFFORT in names else request.think
    return replace(request, think=think, options=without(request.options, *names), extra=without(request.extra, *names))


def _key(name: str, request: ChatRequest) -> str:
    """A model may refuse one value only, or only while it thinks or has tools."""
    return compact([name, _settings(request).get(name), request.think, bool(request.conversation.tools)])


def _is_refused(name: str, error: UpstreamError) -> bool:
    """Servers spell a name in several ways: `stop_sequences` for `stop`, `reasoning.effort`, `topP`."""
    spelt = "[_.]?".join(map(re.escape, name.split("_")))
    is_refusal = error.status in REFUSING and not isinstance(error, PromptRefused)
    return is_refusal and bool(re.search(rf"(?<![a-z_]){spelt}(?![a-z])", str(error), re.IGNORECASE))
