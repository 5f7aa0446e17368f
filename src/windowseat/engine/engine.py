"""A request from start to end: resolve, gather, pack, send, record."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from typing import Self

from windowseat.backends.fleet import Fleet
from windowseat.backends.upstream import Model, Parts
from windowseat.conversation import ChatRequest, Delta, End, Message
from windowseat.engine.answering import pack_and_send
from windowseat.engine.continuation import CachedChats
from windowseat.engine.housekeeping import Housekeeping
from windowseat.engine.identify import identified, is_lone, on_side_model, with_reply
from windowseat.engine.reasoning import split_reasoning
from windowseat.engine.server_cache import ServerCaches
from windowseat.engine.trace import Trace
from windowseat.engine.traces import Traces
from windowseat.engine.turn import Turn
from windowseat.fitting import Report
from windowseat.memory import Caller, MemoryRegistry
from windowseat.recall.embedder import Embedder
from windowseat.settings import Settings
from windowseat.store import Store
from windowseat.wire.floating_notes import FloatingNotes

Clock = Callable[[], float]


class Engine:
    """Answers requests for the proxy, the library and the command line."""

    def __init__(self, settings: Settings, fleet: Fleet, store: Store, embedder: Embedder, clock: Clock) -> None:
        self.settings = settings
        self.fleet = fleet
        self.housekeeping = Housekeeping(settings, fleet)
        self.memories = MemoryRegistry(settings, store, embedder, clock, self.housekeeping.idle.quiet)
        self.traces = Traces(self.memories, settings)
        self.floating_notes = FloatingNotes()
        self._server_caches = ServerCaches()
        self._cached_chats = CachedChats()

    @classmethod
    def of(cls, settings: Settings, clock: Clock = time.time) -> Self:
        """An engine with the parts that the settings name."""
        fleet = Fleet(settings)
        return cls(settings, fleet, Store(settings.store), Embedder(settings.embedder, fleet.embed), clock)

    @asynccontextmanager
    async def chat(
        self, request: ChatRequest, caller: Caller, trace: Trace | None = None
    ) -> AsyncIterator[tuple[Report, Parts]]:
        """The report and the reply, once the server has accepted the prompt. Leaving early stops the model."""
        async with self._resolved(request, caller, trace or Trace(), will_send=True) as turn, AsyncExitStack() as stack:
            parts = await self._cached_chats.answer_side_request(turn)
            if parts is None:
                await turn.gather()
                parts = await pack_and_send(turn, stack, self.memories.embedder, self.settings.reasoning == "drop")
            turn.accept(self.settings.log_text)
            yield turn.report, self._recorded(turn, parts)

    async def fit(self, request: ChatRequest, caller: Caller) -> Turn:
        """The packed turn, for a caller who sends the prompt. `record` takes the reply."""
        async with self._resolved(request, caller, Trace(), will_send=False) as turn:
            await turn.gather()
            await turn.pack()
            turn.write_report()
            turn.accept(self.settings.log_text)
            return turn

    async def record(self, turn: Turn, reply: Message) -> None:
        """Stores the exchange, and schedules the work between this turn and the next."""
        with self.housekeeping.idle.paused(turn.model.id):
            if turn.context:
                self.housekeeping.after_reply(turn, reply)
                self._cached_chats.keep(turn, reply)
                answered = with_reply(turn.request, turn.context.whole, reply)
                await turn.memory.record(turn.context, answered, turn.report["warnings"].append)
                if turn.context.changes_memory:
                    turn.trace.note_own_revision(await turn.memory.synced_revision())
            elif not (is_lone(turn.request) or turn.request.unloads):  # a lone prompt may go on from what is cached now
                self.housekeeping.after_side_request(turn.model)

    async def aclose(self) -> None:
        await self.housekeeping.idle.aclose()
        await self.traces.stats.aclose()
        await self.memories.aclose()
        await self.fleet.aclose()

    @asynccontextmanager
    async def _resolved(
        self, request: ChatRequest, caller: Caller, trace: Trace, will_send: bool
    ) -> AsyncIterator[Turn]:
        """A turn that knows its owner, its model and its window. Background work on that model waits until its end."""
        request, caller = identified(request, caller, self.settings)
        trace.describe(request.conversation, is_chat=not (caller.side_request or is_lone(request)))
        if will_send and caller.side_request:
            request = on_side_model(request, self.settings.side_model)
        model, request = await self.fleet.open(request)
        cache = self._server_caches[model.id]
        trace.met_warm_up = cache.is_warming
        with self.housekeeping.idle.paused(model.id), _asking_if_loaded(model, trace):
            request = model.translated(request) if will_send else request
            request, window_source = await model.resolve(request, model.upstream.server.window)
            memory = self.memories.of(caller.scope, request.conversation.chain[0], caller.temporary)
            yield Turn(request, caller, model, window_source, memory, cache, trace)

    async def _recorded(self, turn: Turn, parts: Parts) -> Parts:
        """The reply as the caller gets it. Its end waits until the exchange is recorded."""
        deltas: list[Delta] = []
        drops_reasoning = self.settings.reasoning == "drop"
        async for part in split_reasoning(parts, turn.request, turn.measure.opens_think, drops_reasoning):
            turn.trace.hear(part)
            if isinstance(part, End):
                turn.learn_from_count(part)
                reply = Delta.joined(deltas)
                if not turn.request.only_warms:  # its last message only holds a place
                    await self.record(turn, replace(Message.of("assistant", reply.text), calls=reply.calls))
            else:
                deltas.append(part)
            yield part


@contextmanager
def _asking_if_loaded(model: Model, trace: Trace) -> Iterator[None]:
    """Asks beside the request's own work, since only the inspector needs the answer."""

    async def ask() -> None:
        if trace.is_listed:
            trace.loaded_window = await model.loaded_window()

    asking = asyncio.create_task(ask())
    try:
        yield
    finally:
        asking.cancel()
