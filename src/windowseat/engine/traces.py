"""The proxy's latest requests, held in RAM for the inspector and the reports route."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import takewhile

from cachetools import FIFOCache

from windowseat.backends.upstream import Parts
from windowseat.conversation import ChatRequest, End
from windowseat.engine.chats import place_of
from windowseat.engine.delays import NOTICEABLE_SHARE, delays_of
from windowseat.engine.identify import as_agent
from windowseat.engine.trace import Contents, Trace
from windowseat.errors import InvalidRequest, NotFound, WindowseatError, for_caller
from windowseat.fitting import Report
from windowseat.fitting.pieces import read_afresh
from windowseat.memory import Caller, MemoryRegistry
from windowseat.settings import Settings
from windowseat.store import Scope
from windowseat.store.stats import Stats

log = logging.getLogger("windowseat")

HELD = 1000
ROOM = 64 * 2**20  # bytes, for the histories, prompts and replies. Past that, the oldest requests keep their figures.
FITTING_BYTES = 96 * 1024
MESSAGE_BYTES = 1024
TOKEN_BYTES = 12
CHARACTER_BYTES = 4
PATIENCE = 0.5  # seconds for a busy memory to tell whether another process has changed it


class Traces:
    """The latest traces. Each is shown to its owner alone, and ends when a memory that it may quote is changed."""

    def __init__(self, registry: MemoryRegistry, settings: Settings) -> None:
        self.stats = Stats(settings.data_dir)
        self._registry = registry
        self._settings = settings
        self._traces: FIFOCache[str, Trace] = FIFOCache(HELD)
        self._contents: FIFOCache[str, Contents] = FIFOCache(ROOM, _bytes)
        self._dating: set[asyncio.Task[None]] = set()

    # While a request is answered

    @contextmanager
    def following(self, request: ChatRequest, caller: Caller, is_completion: bool = False) -> Iterator[Trace]:
        """A new trace, listed at once. It ends with the reply in `until_end`, or with what is raised in the block."""
        with suppress(InvalidRequest):  # the engine says so, and then the request is listed as refused
            _, caller = as_agent(request, caller, self._settings)
        longest = self._settings.max_name_length
        model = request.model[:longest]
        chat = caller.chat[:longest]
        trace = Trace(caller.scope, model, chat, is_completion, caller.temporary, is_listed=True)
        trace.describe(request.conversation, is_chat=not is_completion)
        self._traces[trace.id] = trace
        try:
            yield trace
        except BaseException as error:
            trace.end(error)
            raise
        finally:
            self._account_for(trace)  # only now, so that no reply waits for it

    async def until_end(self, trace: Trace, parts: Parts) -> Parts:
        """The same parts. The trace has ended by the time that the client sees the last."""
        try:
            async for part in parts:
                if isinstance(part, End):
                    trace.end(None)
                yield part
        except Exception as cause:  # in a stream, it goes no further than the client
            error = for_caller(cause)
            trace.end(error)
            log.warning("%s: the reply broke off, %s.", trace.model, error.code)
            raise error from None

    def refused(self, scope: Scope, error: WindowseatError) -> None:
        """Lists a request that could not be read."""
        trace = Trace(scope, is_listed=True)
        self._traces[trace.id] = trace
        trace.end(error)
        self._account_for(trace)

    # For their owners

    async def of(self, owner: Scope) -> list[Trace]:
        """The listed ones, oldest first."""
        self._place_new()
        await asyncio.gather(*map(self._drop_outdated, {trace.scope for trace in self._owned(owner) if trace.revision}))
        return [trace for trace in self._owned(owner) if trace.is_listed]

    async def get(self, owner: Scope, id: str) -> tuple[Trace, Contents]:
        trace = next((trace for trace in await self.of(owner) if trace.id == id), None)
        if trace is None:
            raise NotFound(
                "No such request. The latest are held until a restart, or until a memory is corrected or forgotten."
            )
        if trace.is_temporary or (trace.ended and not trace.contents.fitting):
            return trace, self._contents.get(id, Contents())
        return trace, replace(trace.contents, reply=trace.reply)

    async def report(self, owner: Scope, id: str) -> Report:
        trace = self._traces.get(id)
        if trace and trace.full_report and owner.covers(trace.scope):
            memory = self._registry.of(trace.scope)
            if not trace.revision or trace.revision == await memory.synced_revision():
                return trace.full_report
        raise NotFound("No such report. Only the latest are held, each for the user who made the request.")

    def _account_for(self, trace: Trace) -> None:
        """Works out an ended request's delays, keeps its contents, and adds it to the stats."""
        self._place_new()
        earlier = self._before(trace)
        self._compare_with_last_turn(trace, earlier)
        trace.delays = delays_of(trace, earlier)
        contents = replace(trace.contents, reply=trace.reply)
        if trace.place:
            trace.place.reply = contents.reply.digest if contents.reply else None
            trace.place.has_failed = trace.state != "done"
        if trace.id in self._traces and trace.is_listed and not trace.is_temporary:
            with suppress(ValueError):  # it is larger than all the room
                self._contents[trace.id] = contents
        trace.contents = Contents()
        trace.deltas = []

        is_off_disk = trace.is_temporary or self._settings.policy(trace.scope.agent).keep == "nothing"
        self.stats.add(trace.counts, may_store=not is_off_disk, may_create=bool(trace.scope.user))
        if trace.scope.user and not trace.revision:
            task = asyncio.create_task(self._date(trace))
            self._dating.add(task)
            task.add_done_callback(self._dating.discard)

    def _place_new(self) -> None:
        """Finds each new request's place in a chat. This is put off, so that no first token waits for it."""
        for trace in self._traces.values():
            if trace.unplaced:
                name = trace.scope, trace.chat_name
                kin = [old.place for old in self._before(trace) if old.place and (old.scope, old.chat_name) == name]
                trace.place = place_of(trace.unplaced, trace.id, kin, is_named=bool(trace.chat_name))
                trace.unplaced = None

    def _compare_with_last_turn(self, trace: Trace, earlier: list[Trace]) -> None:
        """Works out how much of a prompt is new to its chat, and whether the cache still held the rest."""
        if not (fitting := trace.contents.fitting):
            return
        read = [old for old in earlier if old.model_id == trace.model_id and "reply" in old.entered]
        chat = trace.place and trace.place.chat
        last = next((old for old in read if old.place and old.place.chat == chat), None)
        if last is None:
            trace.afresh = trace.uncached
            return
        trace.is_first = False
        if before := self._contents.get(last.id, last.contents).fitting:
            trace.afresh = read_afresh(fitting, before)
        lost = (trace.uncached or 0) - (trace.afresh or 0)
        trace.is_displaced = last is not read[0] and lost > NOTICEABLE_SHARE * trace.full_report["tokens"]["prompt"]

    def _owned(self, owner: Scope) -> list[Trace]:
        return [trace for trace in self._traces.values() if owner.covers(trace.scope)]

    def _before(self, trace: Trace) -> list[Trace]:
        """The traces that arrived earlier, newest first."""
        return list(takewhile(lambda other: other is not trace, self._traces.values()))[::-1]

    async def _date(self, trace: Trace) -> None:
        """Gives a revision to a request that never reached memory, since it must end with an erasure too."""
        try:
            trace.revision = await self._registry.of(trace.scope).synced_revision()
        except InvalidRequest:  # no page can be opened under such a name
            self._drop(trace)

    async def _drop_outdated(self, scope: Scope) -> None:
        memory = self._registry.of(scope)
        with suppress(TimeoutError):
            await asyncio.wait_for(memory.synced_revision(), PATIENCE)
        for trace in self._owned(scope):
            if trace.scope == scope and trace.revision and trace.revision != memory.revision:
                self._drop(trace)

    def _drop(self, trace: Trace) -> None:
        self._traces.pop(trace.id, None)
        self._contents.pop(trace.id, None)


def _bytes(contents: Contents) -> int:
    """An estimate from above, out of figures that are already known."""
    size = TOKEN_BYTES * contents.original_tokens
    if contents.transcript:
        size += CHARACTER_BYTES * len(contents.transcript.text)
    if reply := contents.reply:
        size += CHARACTER_BYTES * sum(map(len, [reply.text, reply.reasoning, *(c.as_written for c in reply.calls)]))
    if contents.fitting:
        conversation = contents.fitting.inputs.conversation
        attached = sum(len(part.source) for m in conversation.with_extras.values() for part in m.attachments)
        size += FITTING_BYTES + MESSAGE_BYTES * len(conversation.messages) + attached
    return size
