"""What happens between two turns: the next compaction, the warm-up, and the writer model's labels."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial

from cachetools import LRUCache

from windowseat.backends.fleet import Fleet
from windowseat.backends.upstream import Model
from windowseat.conversation import Message
from windowseat.engine.epochs import keep_epoch
from windowseat.engine.fitted import PendingReply, fit_input_with_memory, fit_request
from windowseat.engine.idle import IdleWork
from windowseat.engine.speed import Speeds
from windowseat.engine.writer import Writer
from windowseat.errors import ContextOverflow
from windowseat.fitting import fit_conversation
from windowseat.settings import Settings

MODELS_HELD = 8
NEXT_MESSAGE = Message.of("user", "…")


class Housekeeping:
    """Schedules each model's background work."""

    def __init__(self, settings: Settings, fleet: Fleet, speeds: Speeds) -> None:
        self.idle, self._settings, self._speeds = IdleWork(), settings, speeds
        self._writer = Writer(settings.writer, fleet) if settings.writer != "none" else None
        self._last_chats: LRUCache[str, tuple[PendingReply, Message]] = LRUCache(MODELS_HELD)

    def after_reply(self, pending: PendingReply, reply: Message) -> None:
        fitted = pending.fitted
        if not (reply.calls or fitted.request.unloads):  # a tool's result follows at once
            self._last_chats[fitted.model.id] = pending, reply
            self.idle.schedule(fitted.model.id, partial(self._prepare, pending, reply, is_stale=False))

    def after_side_request(self, model: Model) -> None:
        if last := self._last_chats.get(model.id):
            self.idle.schedule(model.id, partial(self._prepare, *last, is_stale=True))

    async def _prepare(self, pending: PendingReply, reply: Message, is_stale: bool) -> None:
        """The notes and the timeline of the light reader are taken again, once all has been read in full."""
        is_provisional = pending.fitted.fitting.epoch.unread or pending.memory.has_backlog
        await self._look_ahead(pending, reply, is_stale)
        if is_provisional and await pending.memory.read_all():
            await self._look_ahead(pending, reply, is_stale=False)

    async def _look_ahead(self, pending: PendingReply, reply: Message, is_stale: bool) -> None:
        """Plans the next turn around a stand-in message. If the cache lacks its prefix, the server reads it now."""
        memory, context, model, inputs = (
            pending.memory,
            pending.context,
            pending.fitted.model,
            pending.fitted.fitting.inputs,
        )
        if context is None or (model.hosted and not self._writer):
            return
        ahead = await memory.look_ahead(context, context.whole.continued(reply, NEXT_MESSAGE))
        if ahead.memories.revision != context.memories.revision:  # the chat may be forgotten or erased
            return
        request = replace(pending.fitted.request, conversation=ahead.conversation, format=None, must_call=False)
        budget = replace(inputs.budget, headroom=inputs.usual_message, speed=self._speeds.of(model))
        is_stale |= bool(inputs.moved or (inputs.motion and inputs.motion.floating))  # that left with its turn
        inputs, epoch = await fit_input_with_memory(model, request, memory, ahead, budget.speed)
        inputs = replace(inputs, budget=budget, is_idle=True)
        with suppress(ContextOverflow):  # the next message may well be shorter than we guess
            draft = await asyncio.to_thread(fit_conversation, inputs, epoch)
            # Where recalled text leaves with its turn, what followed it in the cache must be read again.
            is_stale |= bool(epoch and epoch.plan.recalled.keys() - draft.epoch.plan.recalled.keys())
            warms = (is_stale or draft.began) and self._settings.warm_up and not model.hosted
            if not (warms or self._writer):
                return
            coming = await fit_request(model, request, inputs, epoch, draft)
            if coming.fitting.began:
                keep_epoch(memory, model.id, ahead, coming.fitting.epoch.in_advance())
            if warms:
                async with self._speeds.chat(
                    model, replace(request, max_tokens=1), coming.prompt, inputs.meter.text
                ) as parts:
                    async for _ in parts:
                        pass
            if self._writer:
                await self._writer.label(memory, ahead.links[:-1], coming)
