"""The latest requests, held in RAM for the inspector. Holding one costs a reference; its views are built on demand."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from cachetools import FIFOCache

from windowseat.conversation import Json
from windowseat.engine.fitted import PendingReply
from windowseat.engine.reports import HELD
from windowseat.errors import NotFound
from windowseat.fitting import Fitting, Report
from windowseat.fitting.pieces import read_afresh
from windowseat.memory import MemoryContext, MemoryRegistry
from windowseat.store import Scope

ROOM = 64 * 2**20  # bytes, for the histories and prompts. Past that, the oldest requests keep only their reports.
FITTING_BYTES, MESSAGE_BYTES, TOKEN_BYTES = 96 * 1024, 1024, 12
EXCERPT = 160  # characters


@dataclass(frozen=True)
class Trace:
    """One request, as the inspector lists it."""

    scope: Scope
    revision: object
    report: Report
    time: float
    chat: str | None  # the id of its conversation's first request; None for a side request
    opening: str
    latest: str
    is_step: bool  # whether it carries a tool's result
    afresh: int | None  # None if the prompt before it is no longer held

    @property
    def row(self) -> Json:
        shown = {key: self.report[key] for key in ("id", "model", "window", "tokens", "epoch", "reply")}
        own = {key: getattr(self, key) for key in ("time", "chat", "opening", "latest", "is_step", "afresh")}
        return shown | own | {"agent": self.scope.agent, "warnings": len(self.report["warnings"])}


class Traces:
    """Each is shown to its owner alone."""

    def __init__(self, registry: MemoryRegistry) -> None:
        self._registry = registry
        self._traces: FIFOCache[str, Trace] = FIFOCache(HELD)
        self._fittings: FIFOCache[str, Fitting] = FIFOCache(ROOM, _bytes)
        self._ends: FIFOCache[tuple[Scope, bytes | str], str] = FIFOCache(HELD)  # where a next request can join on

    def add(self, pending: PendingReply) -> None:
        scope, context, fitted, report = pending.memory.scope, pending.context, pending.fitted, pending.report
        id, fitting, inputs = report["id"], fitted.fitting, fitted.fitting.inputs
        before = self._join(scope, context, id) if context else None
        afresh: int | None = fitted.measure.tokens
        if before and before.report["model"] == report["model"]:
            earlier = self._fittings.get(before.report["id"])
            afresh = read_afresh(fitting, earlier) if earlier else None
        self._traces[id] = Trace(
            scope,
            revision=inputs.memories.revision or pending.memory.revision,
            report=report,
            time=time.time(),
            chat=(before.chat if before else id) if context else None,
            opening=next((m.own_text for m in inputs.messages if m.sources and m.role == "user"), "")[:EXCERPT],
            latest=inputs.messages[inputs.latest].own_text[:EXCERPT],
            is_step=inputs.messages[-1].role == "tool",
            afresh=afresh,
        )
        with suppress(ValueError):  # it is larger than all the room
            self._fittings[id] = fitting

    async def of(self, owner: Scope) -> list[Trace]:
        """Oldest first."""
        for scope in {trace.scope for trace in self._owned(owner) if trace.scope.user}:
            await self._end_outdated(scope)
        return self._owned(owner)

    async def get(self, owner: Scope, id: str) -> tuple[Trace, Fitting | None]:
        for trace in await self.of(owner):
            if trace.report["id"] == id:
                return trace, self._fittings.get(id)
        raise NotFound("No such request. Only the latest are held, until a memory is corrected or forgotten.")

    def _owned(self, owner: Scope) -> list[Trace]:
        return [trace for trace in self._traces.values() if owner.covers(trace.scope)]

    async def _end_outdated(self, scope: Scope) -> None:
        """A trace quotes memories, so it ends when one of them is corrected or forgotten."""
        revision = await self._registry.of(scope).synced_revision()
        for id in [id for id, t in self._traces.items() if t.scope == scope and t.revision != revision]:
            del self._traces[id]
            self._fittings.pop(id, None)

    def _join(self, scope: Scope, context: MemoryContext, id: str) -> Trace | None:
        """The request that this one continues: by the conversation's name, else by a shorter history's hash."""
        links = context.links or context.whole.chain
        ends: Sequence[bytes | str] = [context.chat] if context.chat else links[-2::-1]
        before = next((self._ends[scope, end] for end in ends if (scope, end) in self._ends), "")
        self._ends[scope, context.chat or links[-1]] = id
        return self._traces.get(before)


def _bytes(fitting: Fitting) -> int:
    """An estimate from above, out of figures that are already known."""
    inputs = fitting.inputs
    tokens = sum(inputs.usage(inputs.untouched()).values())
    attached = sum(len(attachment.source) for message in inputs.messages for attachment in message.attachments)
    return FITTING_BYTES + MESSAGE_BYTES * len(inputs.messages) + TOKEN_BYTES * tokens + attached
