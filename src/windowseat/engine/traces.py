"""The latest requests, held in RAM for the inspector. Holding one costs a reference; its views are built on demand."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import takewhile

from cachetools import FIFOCache

from windowseat.conversation import Conversation, Delta, End, Json, Message
from windowseat.engine.delays import delays_of
from windowseat.engine.fitted import PendingReply
from windowseat.engine.progress import watched
from windowseat.engine.reports import HELD
from windowseat.engine.trace import Trace
from windowseat.engine.turns import turn_of
from windowseat.errors import InvalidRequest, NotFound, WindowseatError
from windowseat.fitting import Fitting, report
from windowseat.fitting.pieces import read_afresh
from windowseat.memory import MemoryRegistry
from windowseat.store import Scope
from windowseat.wire.completions import Completion
from windowseat.wire.transcript import Transcript

ROOM = 64 * 2**20  # bytes, for the histories, prompts and replies. Past that, the oldest requests keep their figures.
FITTING_BYTES, MESSAGE_BYTES, TOKEN_BYTES, CHARACTER_BYTES = 96 * 1024, 1024, 12, 4
FIGURES = ("window", "tokens", "counting", "epoch", "warnings")  # of a report, what quotes no message
PATIENCE = 0.5  # seconds for a busy memory to tell whether another process has changed it


@dataclass(frozen=True)
class Contents:
    """What is large about a request."""

    fitting: Fitting | None = None
    transcript: Transcript | None = None  # if the chat came as one string
    reply: Message | None = None


class Traces:
    """Each is shown to its owner alone."""

    def __init__(self, registry: MemoryRegistry) -> None:
        self._registry = registry
        self._traces: FIFOCache[str, Trace] = FIFOCache(HELD)
        self._contents: FIFOCache[str, Contents] = FIFOCache(ROOM, _bytes)
        self._dating: set[asyncio.Task[None]] = set()

    # While a request is answered

    @contextmanager
    def following(self, trace: Trace, conversation: Conversation) -> Iterator[None]:
        """Lists a request at once. Unless `hear` gets its reply's end, it ends with whatever leaves the block."""
        self._traces[trace.id] = trace
        self._place(trace, conversation, is_chat=not trace.is_completion)
        token = watched.set(trace.progress)
        try:
            yield
        except BaseException as error:
            self.end(trace, error)
            raise
        finally:
            watched.reset(token)

    def hear(self, trace: Trace, part: Delta | End) -> None:
        trace.hear(part)
        if isinstance(part, End):
            self.end(trace, told=part.extra)

    def refused(self, scope: Scope, error: WindowseatError) -> None:
        """For a request that could not be read."""
        trace = Trace(scope)
        self._traces[trace.id] = trace
        self.end(trace, error)

    def end(self, trace: Trace, error: BaseException | None = None, told: Json | None = None) -> None:
        if trace.ended:
            return
        self._catch_up()
        trace.end(error)
        trace.delays = delays_of(trace, told or {}, self._traces.values())
        reply, trace.deltas, trace.progress.pending = _reply(trace), [], None
        if reply:
            self._hold(trace, replace(self._contents.get(trace.id, Contents()), reply=reply))
        if trace.turn:
            trace.turn.reply, trace.turn.has_failed = reply.digest if reply else None, trace.state != "done"
        if trace.scope.user and not trace.revision:
            self._dating.add(task := asyncio.create_task(self._date(trace)))
            task.add_done_callback(self._dating.discard)

    # For the page

    async def of(self, owner: Scope) -> list[Trace]:
        """Oldest first."""
        self._catch_up()
        await asyncio.gather(*map(self._end_outdated, {trace.scope for trace in self._owned(owner) if trace.revision}))
        return self._owned(owner)

    async def get(self, owner: Scope, id: str) -> tuple[Trace, Contents]:
        """By its own id, or by its report's."""
        for trace in await self.of(owner):
            if id in (trace.id, (trace.report or {}).get("id")):
                held = self._contents.get(trace.id, Contents())
                return trace, held if trace.ended or trace.is_temporary else replace(held, reply=_reply(trace))
        raise NotFound(
            "No such request. The latest are held until a restart, or until a memory is corrected or forgotten."
        )

    def _owned(self, owner: Scope) -> list[Trace]:
        return [trace for trace in self._traces.values() if owner.covers(trace.scope)]

    def _before(self, trace: Trace) -> list[Trace]:
        """Newest first."""
        return list(takewhile(lambda other: other is not trace, self._traces.values()))[::-1]

    def _place(self, trace: Trace, conversation: Conversation, is_chat: bool) -> None:
        trace.describe(conversation)
        kin = (
            other for other in self._before(trace) if (other.scope, other.chat_name) == (trace.scope, trace.chat_name)
        )
        earlier = [other.turn for other in kin if other.turn]
        trace.turn = turn_of(conversation, trace.id, earlier, bool(trace.chat_name)) if is_chat else None

    def _catch_up(self) -> None:
        """Prompts are taken in only when they are asked for, so that no first token waits for it."""
        for trace in self._traces.values():
            if pending := trace.progress.pending:
                trace.progress.pending = None
                self._take(trace, pending)

    def _take(self, trace: Trace, pending: PendingReply) -> None:
        fitting, request, context = pending.fitted.fitting, pending.fitted.request, pending.context
        if not context or not trace.turn:  # only the engine knows a side request, or the chat within a completion
            self._place(trace, context.whole if context else fitting.inputs.conversation, is_chat=bool(context))
        account = pending.report or report(fitting)
        trace.report = {key: account[key] for key in FIGURES} if trace.is_temporary else account
        trace.model, trace.model_id = request.model, pending.fitted.model.id
        trace.revision = fitting.inputs.memories.revision
        read = [other for other in self._before(trace) if other.model_id == trace.model_id and other.state != "failed"]
        last = next((other for other in read if other.turn and trace.turn and other.turn.chat == trace.turn.chat), None)
        if last:
            earlier = self._contents.get(last.id, Contents()).fitting
            trace.afresh = read_afresh(fitting, earlier) if earlier else None
            trace.is_first, trace.is_displaced = False, last is not read[0]
        else:
            trace.afresh = pending.fitted.measure.tokens
        self._hold(trace, Contents(fitting, request.transcript if isinstance(request, Completion) else None))

    def _hold(self, trace: Trace, contents: Contents) -> None:
        if trace.id in self._traces and not trace.is_temporary:
            with suppress(ValueError):  # it is larger than all the room
                self._contents[trace.id] = contents

    async def _date(self, trace: Trace) -> None:
        """A request that never reached memory must end with an erasure too."""
        try:
            trace.revision = await self._registry.of(trace.scope).synced_revision()
        except InvalidRequest:  # no page can be opened under such a name
            self._drop(trace)

    async def _end_outdated(self, scope: Scope) -> None:
        """A trace quotes memories, so it ends when one of them is corrected or forgotten."""
        memory = self._registry.of(scope)
        with suppress(TimeoutError):
            await asyncio.wait_for(memory.synced_revision(), PATIENCE)
        for trace in self._owned(scope):
            if trace.scope == scope and trace.revision and trace.revision != memory.revision:
                self._drop(trace)

    def _drop(self, trace: Trace) -> None:
        self._traces.pop(trace.id, None)
        self._contents.pop(trace.id, None)


def _reply(trace: Trace) -> Message | None:
    reply = Delta.joined(trace.deltas)
    return replace(Message.of("assistant", reply.text), calls=reply.calls, reasoning=reply.reasoning) if reply else None


def _bytes(contents: Contents) -> int:
    """An estimate from above, out of figures that are already known."""
    size = CHARACTER_BYTES * len(contents.transcript.text) if contents.transcript else 0
    if reply := contents.reply:
        size += CHARACTER_BYTES * sum(map(len, [reply.text, reply.reasoning, *(c.as_written for c in reply.calls)]))
    if contents.fitting:
        inputs = contents.fitting.inputs
        tokens = sum(inputs.usage(inputs.untouched()).values())
        attached = sum(len(part.source) for m in inputs.conversation.with_extras.values() for part in m.attachments)
        size += FITTING_BYTES + MESSAGE_BYTES * len(inputs.messages) + TOKEN_BYTES * tokens + attached
    return size
