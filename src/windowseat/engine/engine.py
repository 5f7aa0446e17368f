"""A request from start to end: identify, recall, fit, send, record, schedule."""

import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Self

from windowseat.backends.fleet import Fleet
from windowseat.backends.upstream import Model, Parts
from windowseat.conversation import ChatRequest, Conversation, Delta, End, Message
from windowseat.engine.epochs import keep_epoch
from windowseat.engine.fitted import Fit, PendingReply, fit_input, fit_input_with_memory, fit_request, fit_to_send
from windowseat.engine.housekeeping import Housekeeping
from windowseat.engine.identify import as_agent, is_lone, with_reply
from windowseat.engine.progress import sending, timed
from windowseat.engine.reasoning import part_reasoning
from windowseat.engine.reports import Reports
from windowseat.engine.side.continuation import CachedChats
from windowseat.engine.side.recognise import is_side_request
from windowseat.engine.speed import Speeds
from windowseat.engine.traces import Traces
from windowseat.errors import PromptRefused
from windowseat.evidence import Memories
from windowseat.fitting import Report
from windowseat.fitting.excerpt import documents_in
from windowseat.memory import Caller, ChatInfo, MemoryRegistry, ScopeMemory
from windowseat.recall.embedder import Embedder
from windowseat.settings import Settings
from windowseat.store import Store
from windowseat.store.records import check_name
from windowseat.wire.outgoing import QUIET

Clock = Callable[[], float]

CONTINUED = "It was asked as the next message of the chat that it is about, whose prompt the server has cached."


class Engine:
    """What all three doors run on."""

    def __init__(self, settings: Settings, fleet: Fleet, store: Store, embedder: Embedder, clock: Clock) -> None:
        self.settings, self.fleet = settings, fleet
        self._speeds = Speeds()
        self.housekeeping = Housekeeping(settings, fleet, self._speeds)
        self.memories = MemoryRegistry(settings, store, embedder, clock, self.housekeeping.idle.quiet)
        self.reports = Reports(self.memories, settings.log_text)
        self.traces = Traces(self.memories)
        self.watchers: list[Callable[[PendingReply], None]] = [sending]
        self._cached_chats = CachedChats()

    @classmethod
    def of(cls, settings: Settings, clock: Clock = time.time) -> Self:
        """With the parts that the settings name."""
        fleet = Fleet(settings)
        return cls(settings, fleet, Store(settings.store), Embedder(settings.embedder, fleet.embed), clock)

    @asynccontextmanager
    async def chat(self, request: ChatRequest, caller: Caller) -> AsyncIterator[tuple[Report, Parts]]:
        """Enters once the server has accepted the prompt. Leaving early stops the model."""
        began, (request, caller) = time.monotonic(), self._identified(request, caller)
        if caller.side_request and self.settings.side_model != "none" and len(request.conversation.messages) == 1:
            think = False if request.think is False else None  # the side model may be one that cannot think
            request = replace(request, model=self.settings.side_model, window=None, think=think)
        async with AsyncExitStack() as stack:
            model, request = await self.fleet.open(request)
            stack.enter_context(self.housekeeping.idle.paused(model.id))
            request, window_source = await model.resolve(model.translated(request), model.upstream.server.window)
            if caller.side_request and (answer := await self._cached_chats.answer(model, request, caller)):
                pending = PendingReply(self._memory_of(request, caller), None, answer[0], window_source)
                pending, parts = self._announce(pending, CONTINUED), _replayed(answer[1])
            else:
                pending = await self._plan(model, request, caller, window_source, fit_to_send)
                pending, parts = await self._send(pending, stack)
            parts = part_reasoning(parts, pending.fitted, drop=self.settings.reasoning == "drop")
            yield pending.report, self._recorded(parts, pending, began)

    async def fit(self, request: ChatRequest, caller: Caller) -> PendingReply:
        """For a caller who sends the prompt. `finish` takes the reply."""
        request, caller = self._identified(request, caller)
        model, request = await self.fleet.open(request)
        with self.housekeeping.idle.paused(model.id):
            request, window_source = await model.resolve(request, model.upstream.server.window)
            return self._announce(await self._plan(model, request, caller, window_source))

    async def finish(self, pending: PendingReply, reply: Message) -> None:
        with self.housekeeping.idle.paused(pending.fitted.model.id):
            if pending.context is None:
                if not is_lone(pending.fitted.request):  # its client may go on from what the cache holds now
                    self.housekeeping.after_side_request(pending.fitted.model)
                return
            coming = replace(pending, context=replace(pending.context, whole=_as_resent(pending.context.whole)))
            self.housekeeping.after_reply(coming, reply)
            self._cached_chats.keep(coming, reply)
            answered = with_reply(pending.fitted.request, pending.context.whole, reply)
            await pending.memory.record(pending.context, answered, pending.report["warnings"].append)
            if pending.context.memories.notices:
                self.reports.renew(pending.report["id"], await pending.memory.synced_revision())

    async def aclose(self) -> None:
        await self.housekeeping.idle.aclose()
        await self.memories.aclose()
        await self.fleet.aclose()

    def _identified(self, request: ChatRequest, caller: Caller) -> tuple[ChatRequest, Caller]:
        check_name("conversation", caller.chat, self.settings.max_name_length)
        if caller.side_request is None and not is_lone(request):
            caller = replace(caller, side_request=is_side_request(request))
        return as_agent(request, caller, self.settings)

    def _memory_of(self, request: ChatRequest, caller: Caller) -> ScopeMemory:
        return self.memories.of(caller.scope, request.conversation.chain[0], caller.temporary)

    async def _plan(
        self, model: Model, request: ChatRequest, caller: Caller, window_source: str, fit: Fit = fit_request
    ) -> PendingReply:
        memory = self._memory_of(request, caller)
        if caller.side_request or is_lone(request):
            inputs = await fit_input(model, request, Memories(), None, memory.policy)
            return PendingReply(memory, None, await fit(model, request, inputs, None), window_source)
        sees_local = not model.hosted or model.upstream.server.share_memory
        chat = ChatInfo(caller.chat, bool(request.format), model.hosted, sees_local)
        with timed("recall"):
            context = await memory.retrieve(request.conversation, chat)
        request = replace(request, conversation=context.conversation)
        inputs, epoch = await fit_input_with_memory(model, request, memory, context, self._speeds.of(model))
        return PendingReply(memory, context, await fit(model, request, inputs, epoch), window_source)

    async def _send(self, pending: PendingReply, stack: AsyncExitStack) -> tuple[PendingReply, Parts]:
        fitted, model, warnings = pending.fitted, pending.fitted.model, []
        count = fitted.fitting.inputs.meter.text
        sending(pending)
        try:
            parts = await stack.enter_async_context(self._speeds.chat(model, fitted.capped, fitted.prompt, count))
        except PromptRefused as refusal:
            warnings.append(f"The server refused a prompt counted at {fitted.measure.tokens}, so it was refitted.")
            model.refused(fitted.prompt, fitted.measure, refusal)
            fitted = await fitted.smaller(refusal)
            parts = await stack.enter_async_context(self._speeds.chat(model, fitted.capped, fitted.prompt, count))
        return self._announce(replace(pending, fitted=fitted), *warnings), parts

    def _announce(self, pending: PendingReply, *warnings: str) -> PendingReply:
        """Once a prompt is final, it gets its report and its epoch is kept."""
        if pending.context:
            keep_epoch(pending.memory, pending.fitted.model.id, pending.context, pending.fitted.fitting.epoch)
        pending = replace(pending, report=self.reports.add(pending, [*warnings, *_went_without(pending)]))
        for watch in self.watchers:
            watch(pending)
        return pending

    async def _recorded(self, parts: Parts, pending: PendingReply, began: float) -> Parts:
        fitted, report, deltas, waited = pending.fitted, pending.report, [], None
        async for part in parts:
            waited = waited or time.monotonic() - began
            if isinstance(part, Delta):
                deltas.append(part)
            else:
                report["reply"] = {
                    "prompt_tokens": part.prompt_tokens,
                    "tokens": part.reply_tokens,
                    "end": part.reason,
                    "first_token_seconds": round(waited, 3),
                }
                if part.prompt_tokens + (fitted.capped.max_tokens or 0) > fitted.fitting.inputs.budget.window:
                    report["warnings"].append("The server counted more than we did. The next request allows for it.")
                fitted.model.correct(fitted.prompt, fitted.measure, part.prompt_tokens)
                reply = Delta.joined(deltas)
                if not fitted.request.only_warms:  # its last message only holds a place
                    await self.finish(pending, replace(Message.of("assistant", reply.text), calls=reply.calls))
            yield part


def _as_resent(conversation: Conversation) -> Conversation:
    """The next request has this turn without the documents that a front end put before it."""
    at, messages = conversation.turns[-1], conversation.messages
    if not (documents := documents_in(messages[at])):
        return conversation
    asked = replace(messages[at], parts=tuple(part for part in messages[at].parts if part is not documents))
    return replace(conversation, messages=(*messages[:at], asked, *messages[at + 1 :]))


async def _replayed(parts: Iterable[Delta | End]) -> Parts:
    for part in parts:
        yield part


def _went_without(pending: PendingReply) -> Iterator[str]:
    model, request = pending.fitted.model, pending.fitted.request
    if pending.context:
        yield from pending.context.warnings
    elif not is_lone(request):
        yield "This is taken for a program's side request, such as for a summary, so nothing was recalled or stored."
    yield from request.warnings
    if unsent := sorted(set(model.unsent(request)) - QUIET):
        yield f"This model's server cannot take {', '.join(unsent)}, so the request went without."
