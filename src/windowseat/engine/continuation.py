"""Asks a side request as the chat's next message, so that the server's cache still holds the chat afterwards."""

from contextlib import suppress
from dataclasses import replace

from cachetools import LRUCache

from windowseat.backends.upstream import Parts
from windowseat.conversation import ChatRequest, Conversation, Delta, End, Message
from windowseat.engine.housekeeping import MODELS_HELD
from windowseat.engine.identify import as_resent
from windowseat.engine.turn import Turn
from windowseat.errors import ContextOverflow, PromptRefused, StoreError
from windowseat.fitting import Fitting
from windowseat.language.elements import after_elements
from windowseat.memory import MemoryContext

WORTH_KEEPING = 512  # tokens. A shorter prompt is soon read again, so its side requests go exactly as they came.
LABEL = 40  # characters between two quoted messages, such as a speaker's name or tags
IN_PLACE_OF_QUOTE = "(The latest messages of the chat above.)"
CONTINUED = "It was asked as the next message of the chat that it is about, whose prompt the server has cached."


class CachedChats:
    """Each model's latest exchange, which is what its server's cache holds."""

    def __init__(self) -> None:
        self._latest: LRUCache[str, tuple[Turn, Message]] = LRUCache(MODELS_HELD)

    def keep(self, turn: Turn, reply: Message) -> None:
        if not turn.model.hosted and turn.measure.tokens >= WORTH_KEEPING:
            self._latest[turn.model.id] = turn, reply
        else:
            self._latest.pop(turn.model.id, None)

    async def answer_side_request(self, turn: Turn) -> Parts | None:
        """The reply, unless the request must go by itself. It is read whole, since only its end shows if it will do."""
        if not (turn.caller.side_request and turn.model.id in self._latest):
            return None
        request = turn.request
        with suppress(ContextOverflow, PromptRefused, StoreError):
            context = await _as_next_message(turn, *self._latest[turn.model.id])
            if context and await _pack_by_chats_plan(turn, context):
                turn.write_report()
                async with turn.sending(turn.max_tokens) as stream:
                    parts = [part async for part in stream]
                if not any(_is_spoiled(part, request, turn) for part in parts):
                    turn.warnings.append(CONTINUED)
                    return _replayed(parts)
        turn.request = request
        return None


async def _as_next_message(turn: Turn, last: Turn, reply: Message) -> MemoryContext | None:
    """The last chat with the side request at its end, if that is what the request is about."""
    caller = turn.caller
    side = turn.request.conversation
    is_theirs = (last.memory.scope, last.memory.is_temporary) == (caller.scope, caller.temporary)
    has_same_window = turn.request.window == last.request.window
    if not (last.context and is_theirs and has_same_window and caller.chat in ("", last.context.chat.name)):
        return None
    chat = as_resent(last.context.whole)
    whole = _resent(side, chat)
    if not whole and caller.scope.user and turn.model.rewinds:  # without a user, anybody's chat may end alike
        whole = _quoted(side, chat.continued(reply))
    if not whole:
        return None
    turn.memory = last.memory
    context = await last.memory.look_ahead(last.context, whole)
    return context if context.memories.revision == last.context.memories.revision else None


async def _pack_by_chats_plan(turn: Turn, context: MemoryContext) -> bool:
    """Whether it fits so. Where the window is nearly full, the reply makes do with half its usual room."""
    await turn.prepare_inputs(context)
    if turn.epoch is None:
        return False
    plan = replace(turn.epoch.plan, reserve=turn.inputs.budget.reserve)
    if turn.inputs.spare(plan) < 0:
        plan = replace(plan, reserve=plan.reserve // 2)
    turn.epoch = replace(turn.epoch, plan=plan)
    await turn.pack(Fitting(turn.inputs, turn.epoch, began=False))
    return not turn.fitting.began


def _is_spoiled(part: Delta | End, request: ChatRequest, turn: Turn) -> bool:
    """Whether the chat's presence spoiled the reply: the model called one of its tools, or ran out of room."""
    if isinstance(part, Delta):
        return bool(part.calls) and not request.conversation.tools
    return part.reason == "length" and turn.max_tokens != request.max_tokens


async def _replayed(parts: list[Delta | End]) -> Parts:
    for part in parts:
        yield part


def _resent(side: Conversation, chat: Conversation) -> Conversation | None:
    """An agent's compaction has the chat's history, but often not its tools, which the cached prompt begins with."""
    length = len(chat.messages)
    systems = {some.system and some.system.text for some in (side, chat)}
    goes_on = len(side.messages) > length and side.chain[length - 1] == chat.chain[-1]
    return replace(side, tools=chat.tools) if goes_on and len(systems) == 1 and side.tools in ((), chat.tools) else None


def _quoted(side: Conversation, chat: Conversation) -> Conversation | None:
    """A front end's lone message quotes the chat's last turns, which the model then need not read twice."""
    asked = side.messages[0]
    if len(side.messages) > 1 or side.tools or asked.attachments:
        return None
    text = asked.text
    places: list[tuple[int, int]] = []
    for message in reversed(chat.messages):
        if message.role == "tool" or not (words := after_elements(message.own_text)):
            continue
        start = text.rfind(words, 0, places[-1][0] if places else len(text))
        if start < 0 or (places and places[-1][0] - start - len(words) > LABEL):
            break
        places.append((start, start + len(words)))
    if len(places) < 2:
        return None
    before = text[: places[-1][0]].rpartition("\n")[0]
    after = text[places[0][1] :].partition("\n")[2]
    lines = [side.system.text if side.system else "", before, IN_PLACE_OF_QUOTE, after]
    return chat.continued(Message.of("user", "\n".join(filter(None, lines))))
