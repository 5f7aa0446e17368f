"""What happens between two turns: the next compaction, the warm-up, and the writer model's labels."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import Event

from cachetools import LRUCache

from windowseat.backends.fleet import Fleet
from windowseat.backends.upstream import Model
from windowseat.cancellation import run_until
from windowseat.conversation import Message
from windowseat.engine.epochs import keep_epoch
from windowseat.engine.identify import as_resent
from windowseat.engine.idle import IdleWork
from windowseat.engine.trace import Trace
from windowseat.engine.turn import Turn
from windowseat.engine.writer import Writer
from windowseat.errors import ContextOverflow
from windowseat.fitting import Fitting, fit_conversation
from windowseat.settings import Settings

MODELS_HELD = 8
NEXT_MESSAGE = Message.of("user", "…")


class Housekeeping:
    """Schedules each model's background work."""

    def __init__(self, settings: Settings, fleet: Fleet) -> None:
        self.idle = IdleWork()
        self._may_warm = settings.warm_up
        self._writer = Writer(settings.writer, fleet) if settings.writer != "none" else None
        self._last_chats: LRUCache[str, tuple[Turn, Message]] = LRUCache(MODELS_HELD)

    def after_reply(self, turn: Turn, reply: Message) -> None:
        if not (reply.calls or turn.request.unloads):  # a tool's result follows at once
            self._last_chats[turn.model.id] = turn, reply
            self.idle.schedule(turn.model.id, partial(self._prepare, turn, reply, was_evicted=False))

    def after_side_request(self, model: Model) -> None:
        if last := self._last_chats.get(model.id):
            self.idle.schedule(model.id, partial(self._prepare, *last, was_evicted=True))

    async def _prepare(self, turn: Turn, reply: Message, was_evicted: bool) -> None:
        """Looks ahead, and once more if that had to make do with the light reader's labels."""
        is_provisional = turn.fitting.epoch.without_vectors or turn.memory.has_backlog
        with suppress(ContextOverflow):  # the next message may well be shorter than we guess
            await self._look_ahead(turn, reply, was_evicted)
            if is_provisional and await turn.memory.read_all():
                await self._look_ahead(turn, reply, was_evicted=False)

    async def _look_ahead(self, last: Turn, reply: Message, was_evicted: bool) -> None:
        """Packs the next turn around a stand-in message. If the cache lacks its prefix, the server reads it now."""
        if last.context is None or (last.model.hosted and not self._writer):
            return
        conversation = as_resent(last.context.whole).continued(reply, NEXT_MESSAGE)
        context = await last.memory.look_ahead(last.context, conversation)
        if context.memories.revision != last.context.memories.revision:  # the chat may be forgotten or erased
            return
        request = replace(last.request, format=None, must_call=False)
        turn = replace(last, request=request, context=context, trace=Trace())
        await turn.prepare_inputs(context)
        before = last.fitting.inputs
        budget = replace(before.budget, headroom=before.usual_message, speed=turn.cache.tokens_a_second)
        turn.inputs = replace(turn.inputs, budget=budget, is_idle=True)
        draft = await _draft(turn)

        # Where moved or recalled text leaves with its turn, what followed it in the cache must be read again.
        # After a first turn that is little, and a new chat may well come next.
        has_moved_text = before.latest > 0 and (before.moved or (before.motion and before.motion.floating))
        drops_recall = turn.epoch and turn.epoch.plan.recalled.keys() - draft.epoch.plan.recalled.keys()
        cache_lacks_prefix = was_evicted or has_moved_text or drops_recall or draft.began
        warms = cache_lacks_prefix and self._may_warm and not turn.model.hosted
        if not (warms or self._writer):
            return
        await turn.pack(draft)
        if turn.fitting.began:
            keep_epoch(turn.memory, turn.model.id, context, turn.fitting.epoch.in_advance())
        if warms:
            await _warm_up(turn)
        if self._writer:
            await self._writer.label(turn, context.links[:-1])


async def _draft(turn: Turn) -> Fitting:
    """A first fitting, whose thread stops when a request cancels this."""
    cancelled = Event()
    try:
        return await asyncio.to_thread(run_until, cancelled, partial(fit_conversation, turn.inputs, turn.epoch))
    finally:
        cancelled.set()


async def _warm_up(turn: Turn) -> None:
    turn.cache.is_warming = True
    try:
        async with turn.sending(max_tokens=1) as parts:
            async for _ in parts:
                pass
    finally:
        turn.cache.is_warming = False
