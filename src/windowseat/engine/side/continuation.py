"""Asks a side request as the chat's next message, so that the server's cache still holds the chat afterwards."""

from contextlib import suppress
from dataclasses import replace

from cachetools import LRUCache

from windowseat.backends.upstream import Model
from windowseat.conversation import ChatRequest, Conversation, Delta, End, Message
from windowseat.engine.epochs import epoch_of
from windowseat.engine.fitted import FittedRequest, PendingReply, fit_input, fit_request
from windowseat.engine.housekeeping import MODELS_HELD
from windowseat.engine.progress import sending
from windowseat.errors import ContextOverflow, PromptRefused, StoreError
from windowseat.fitting import Fitting
from windowseat.language.elements import after_elements
from windowseat.memory import Caller

WORTH_KEEPING = 512  # tokens. A shorter prompt is soon read again, so its side requests go exactly as they came.
LABEL = 40  # characters between two quoted messages, such as a speaker's name or tags
IN_PLACE_OF_QUOTE = "(The latest messages of the chat above.)"

Answer = tuple[FittedRequest, list[Delta | End]]


class CachedChats:
    """Each model's latest exchange, which is what its server's cache holds."""

    def __init__(self) -> None:
        self._latest: LRUCache[str, tuple[PendingReply, Message]] = LRUCache(MODELS_HELD)

    def keep(self, pending: PendingReply, reply: Message) -> None:
        if not pending.fitted.model.hosted and pending.fitted.measure.tokens >= WORTH_KEEPING:
            self._latest[pending.fitted.model.id] = pending, reply
        else:
            self._latest.pop(pending.fitted.model.id, None)

    async def answer(self, model: Model, request: ChatRequest, caller: Caller) -> Answer | None:
        """None if the request must go by itself. The reply is read whole, since only its end shows that it will do."""
        with suppress(ContextOverflow, PromptRefused, StoreError):
            if fitted := await self._fitted(model, request, caller):
                sending()
                async with model.chat(fitted.capped, fitted.prompt) as stream:
                    parts = [part async for part in stream]
                if not any(_is_spoiled(part, request, fitted) for part in parts):
                    return fitted, parts
        return None

    async def _fitted(self, model: Model, request: ChatRequest, caller: Caller) -> FittedRequest | None:
        """By the chat's own plan. Where the window is nearly full, the reply makes do with half its usual room."""
        if model.id not in self._latest:
            return None
        last, reply = self._latest[model.id]
        memory, context, usual = last.memory, last.context, last.fitted.fitting.inputs
        is_theirs = (memory.scope, memory.is_temporary) == (caller.scope, caller.temporary)
        if not (
            context and is_theirs and caller.chat in ("", context.chat.name) and request.window == usual.budget.window
        ):
            return None
        whole = _resent(request.conversation, context.whole)
        if not whole and caller.scope.user and model.rewinds:  # without a user, anybody's chat may end alike
            whole = _quoted(request.conversation, context.whole.continued(reply))
        if not whole or (ahead := await memory.look_ahead(context, whole)).memories.revision != usual.memories.revision:
            return None
        if not (epoch := epoch_of(memory, model.id, ahead)):
            return None

        request = replace(request, conversation=ahead.conversation)
        inputs = await fit_input(model, request, ahead.memories, epoch, memory.policy)
        plan = replace(epoch.plan, held=0, reserve=inputs.budget.reserve)
        epoch = replace(epoch, plan=plan if inputs.spare(plan) >= 0 else replace(plan, reserve=plan.reserve // 2))
        fitted = await fit_request(model, request, inputs, epoch, Fitting(inputs, epoch, began=False))
        return None if fitted.fitting.began else fitted


def _is_spoiled(part: Delta | End, request: ChatRequest, fitted: FittedRequest) -> bool:
    """By the chat's presence: the model called one of its tools, or ran out of the room that it left."""
    if isinstance(part, Delta):
        return bool(part.calls) and not request.conversation.tools
    return part.reason == "length" and fitted.capped.max_tokens != request.max_tokens


def _resent(side: Conversation, chat: Conversation) -> Conversation | None:
    """An agent's compaction has the chat's history, but often not its tools, which the cached prompt begins with."""
    length, systems = len(chat.messages), {some.system and some.system.text for some in (side, chat)}
    goes_on = len(side.messages) > length and side.chain[length - 1] == chat.chain[-1]
    return replace(side, tools=chat.tools) if goes_on and len(systems) == 1 and side.tools in ((), chat.tools) else None


def _quoted(side: Conversation, chat: Conversation) -> Conversation | None:
    """A front end's lone message quotes the chat's last turns, which the model then need not read twice."""
    asked = side.messages[0]
    if len(side.messages) > 1 or side.tools or asked.attachments:
        return None
    text, places = asked.text, list[tuple[int, int]]()
    for message in reversed(chat.messages):
        if message.role == "tool" or not (words := after_elements(message.own_text)):
            continue
        start = text.rfind(words, 0, places[-1][0] if places else len(text))
        if start < 0 or (places and places[-1][0] - start - len(words) > LABEL):
            break
        places.append((start, start + len(words)))
    if len(places) < 2:
        return None
    before, after = text[: places[-1][0]].rpartition("\n")[0], text[places[0][1] :].partition("\n")[2]
    lines = [side.system.text if side.system else "", before, IN_PLACE_OF_QUOTE, after]
    return chat.continued(Message.of("user", "\n".join(filter(None, lines))))
