"""The writer model: a second opinion on which of the user's statements are lasting facts.

It answers with the numbers of statements, so nothing that it makes up can reach memory.
"""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace

from cachetools import LRUCache
from pydantic import TypeAdapter, ValidationError

from windowseat.backends.fleet import Fleet
from windowseat.conversation import ChatRequest, Delta, Json, Message, Prompt, arrange
from windowseat.engine.turn import Turn
from windowseat.errors import UpstreamError, WindowseatError
from windowseat.fitting.quoting import quote
from windowseat.memory import proposals
from windowseat.store import Item, ItemKind
from windowseat.wire.think import without_reasoning

log = logging.getLogger("windowseat")

RECENT_MESSAGES = 8
MESSAGES_HELD = 4096
MOST_STATEMENTS = 12
LONGEST_STATEMENT = 200
ANSWER_TOKENS = 120
SECONDS = 300
QUESTIONS: dict[ItemKind, str] = {
    "fact": "the sentences that state a lasting fact about the user",
    "relationship": "the sentences about the user's relationship with the assistant",
}
ANSWER = TypeAdapter(dict[str, list[int]])


class Writer:
    """The model that the setting `writer` names."""

    def __init__(self, name: str, fleet: Fleet) -> None:
        self._name = name
        self._fleet = fleet
        self._seen: LRUCache[object, bool] = LRUCache(MESSAGES_HELD)

    async def label(self, turn: Turn, links: Sequence[bytes]) -> None:
        """Asks about a chat's latest messages. `turn` is its next one, with a stand-in for the user's message."""
        memory = turn.memory
        allowed: dict[ItemKind, bool] = {"fact": memory.policy.facts, "relationship": memory.policy.relationships}
        kinds = [kind for kind in allowed if allowed[kind]]
        if not (kinds and memory.scope.user) or memory.is_temporary:
            return
        new = [link for link in links[-RECENT_MESSAGES:] if (memory.scope, link) not in self._seen]
        try:
            statements = (await memory.run(proposals.unlabelled, new))[-MOST_STATEMENTS:]
            if statements:
                answer = await asyncio.wait_for(self._ask(turn, statements, kinds), SECONDS)
                places = {number: item.location for number, item in enumerate(statements, 1)}
                labels = [(kind, at) for kind in kinds for at in map(places.get, answer.get(kind, ())) if at]
                await memory.run(proposals.enter, labels)
                log.info("The writer model labelled %d of %d statements.", len(labels), len(statements))
        except (WindowseatError, TimeoutError) as error:
            cause = str(error).rstrip(".") or "it took too long"
            memory.troubles["writer"] = f"The writer model failed, so facts are found without it: {cause}."
            log.warning("%s", memory.troubles["writer"])
        else:
            memory.troubles.pop("writer", None)
            self._seen.update({(memory.scope, link): True for link in new})

    async def _ask(self, turn: Turn, statements: list[Item], kinds: list[ItemKind]) -> dict[str, list[int]]:
        question = _question(statements, kinds)
        if self._name == "chat" or turn.model.name in (self._name, f"{self._name}:latest"):
            # It is asked as the chat's next message, since any other prompt would evict the chat from the cache.
            model = turn.model
            request = turn.request
            inputs = turn.fitting.inputs
            needed = turn.measure.tokens + inputs.meter.text(question.text) + ANSWER_TOKENS
            if needed > inputs.budget.window or not model.rewinds:
                return {}
            prompt = replace(turn.prompt, messages=(*turn.prompt.messages[:-1], question))
        else:
            model, request = await self._fleet.open(ChatRequest(self._name, arrange([question]), think=False))
            request, _ = await model.resolve(request, model.upstream.server.window)
            prompt = Prompt((question,))

        options = {key: value for key, value in request.options.items() if key != "stop"} | {"temperature": 0}
        request = replace(request, format=_schema(len(statements), kinds), max_tokens=ANSWER_TOKENS, options=options)
        async with model.chat(request, prompt) as parts:
            text = "".join([part.text async for part in parts if isinstance(part, Delta)])
        try:
            return ANSWER.validate_json(without_reasoning(text))
        except ValidationError:
            raise UpstreamError("its answer was not the JSON that it was asked for") from None


def _question(statements: list[Item], kinds: list[ItemKind]) -> Message:
    lines = [
        "The user said these sentences:",
        *(f'{number}. "{quote(item.text[:LONGEST_STATEMENT])}"' for number, item in enumerate(statements, 1)),
        "Answer in JSON, with lists of their numbers. A list is empty if no sentence fits.",
        *(f"- {kind}: {QUESTIONS[kind]}" for kind in kinds),
    ]
    return Message.of("user", "\n".join(lines))


def _schema(count: int, kinds: list[ItemKind]) -> Json:
    numbers = {"type": "array", "items": {"type": "integer", "enum": list(range(1, count + 1))}, "maxItems": count}
    return {"title": "labels", "type": "object", "properties": dict.fromkeys(kinds, numbers), "required": kinds}
