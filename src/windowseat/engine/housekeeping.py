"""What happens between two turns: the next compaction, the warm-up, and the writer model's notes."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial

from cachetools import LRUCache

from windowseat.backends.fleet import Fleet
from windowseat.backends.upstream import Model
from windowseat.conversation import Message
from windowseat.engine.fitted import FittedRequest, fit_request
from windowseat.engine.idle import IdleWork
from windowseat.engine.writer import Writer
from windowseat.errors import ContextOverflow
from windowseat.fitting import fit_conversation
from windowseat.memory import MemoryContext, MemoryRegistry
from windowseat.memory.keeper import Keeper
from windowseat.settings import Settings

MODELS_HELD = 8
NEXT_MESSAGE = Message.of("user", "…")


class Housekeeping:
    def __init__(self, settings: Settings, fleet: Fleet, registry: MemoryRegistry) -> None:
        self.idle = IdleWork()
        self._settings, self._registry = settings, registry
        self._writer = Writer(settings, fleet) if settings.writer != "none" else None
        self._last_chats: LRUCache[str, tuple[MemoryContext, FittedRequest, Message]] = LRUCache(MODELS_HELD)

    def after_reply(self, visit: MemoryContext, turn: FittedRequest, reply: Message) -> None:
        if not (reply.calls or turn.request.unloads):  # a tool's result follows at once
            self._last_chats[turn.model.name] = visit, turn, reply
            # Recalled text leaves with its turn, and what followed it in the cache must be read again.
            is_stale = bool(turn.fitting.epoch.plan.recalled) and turn.model.rewinds
            self.idle.schedule(turn.model.name, partial(self._look_ahead, visit, turn, reply, is_stale))

    def after_side_request(self, model: Model) -> None:
        if last := self._last_chats.get(model.name):
            self.idle.schedule(model.name, partial(self._look_ahead, *last, is_stale=True))

    async def _look_ahead(self, visit: MemoryContext, turn: FittedRequest, reply: Message, is_stale: bool) -> None:
        """Plans the next turn around a stand-in message. If the cache lacks its front, the server reads it now."""
        model, inputs = turn.model, turn.fitting.inputs
        if model.hosted and not self._writer:
            return
        ahead = await self._registry.preview(visit, visit.whole.continued(reply, NEXT_MESSAGE))
        if ahead.found.memories.revision != visit.found.memories.revision:  # the chat may be forgotten or erased
            return
        conversation = ahead.found.conversation
        request = replace(turn.request, conversation=conversation, format=None, must_call=False)
        epoch = ahead.epoch(model.name)
        budget = replace(inputs.budget, headroom=inputs.usual_message)
        memories = replace(ahead.found.memories, sticky=inputs.memories.sticky)
        inputs = replace(inputs, conversation=conversation, budget=budget, memories=memories)
        with suppress(ContextOverflow):  # the next message may well be shorter than we guess
            draft = await asyncio.to_thread(fit_conversation, inputs, epoch)
            warms = (is_stale or draft.began) and self._settings.warm_up and not model.hosted
            if not (warms or self._writer):
                return
            coming = await fit_request(model, request, inputs, epoch, draft)
            if coming.fitting.began:
                ahead.keep(model.name, coming.fitting.epoch.in_advance())
                ahead.keeper.run(Keeper.flush)
            if warms:
                async with model.chat(replace(request, max_tokens=1), coming.prompt) as parts:
                    async for _ in parts:
                        pass
            if self._writer:
                await visit.keeper.run(Keeper.save_written)
                await self._writer.catch_up(ahead, coming)
