"""A turn from start to end: identify, recall, fit, send, record, schedule."""

import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace

from windowseat.backends.fleet import Fleet
from windowseat.backends.upstream import Model, Parts
from windowseat.conversation import ChatRequest, Delta, Message
from windowseat.engine.fitted import FittedRequest, fit_input, fit_request
from windowseat.engine.housekeeping import Housekeeping
from windowseat.engine.identify import as_agent, is_side_request
from windowseat.engine.reasoning import part_reasoning
from windowseat.engine.reports import Reports
from windowseat.errors import PromptRefused
from windowseat.fitting import Memories, Report
from windowseat.memory import Caller, MemoryContext, MemoryRegistry
from windowseat.recall.embedder import Embedder
from windowseat.settings import Settings
from windowseat.store import Scope
from windowseat.wire.outgoing import QUIET


@dataclass(frozen=True)
class PendingReply:
    scope: Scope
    visit: MemoryContext | None  # None for a side request, which neither reads nor writes memory
    turn: FittedRequest
    report: Report
    began: float = field(default_factory=time.monotonic)


class Engine:
    def __init__(self, settings: Settings, clock: Callable[[], float] = time.time) -> None:
        self.settings = settings
        self.fleet = Fleet(settings)
        self.memories = MemoryRegistry(settings, Embedder(settings.embedder, self.fleet.embed), clock)
        self.reports = Reports(self.memories, settings.log_text)
        self.watchers: list[Callable[[PendingReply], None]] = []
        self.housekeeping = Housekeeping(settings, self.fleet, self.memories)

    @asynccontextmanager
    async def chat(self, request: ChatRequest, caller: Caller) -> AsyncIterator[tuple[Report, Parts]]:
        """Enters once the server has accepted the prompt. Leaving early stops the model."""
        began, (request, caller) = time.monotonic(), as_agent(request, caller, self.settings)
        async with AsyncExitStack() as stack:
            model, request = await self.fleet.open(request)
            stack.enter_context(self.housekeeping.idle.paused(model.name))
            visit, turn, window_source = await self._plan(model, request, caller)
            warnings = []
            try:
                parts = await stack.enter_async_context(model.chat(turn.capped, turn.prompt))
            except PromptRefused as refusal:
                warnings.append(f"The server refused a prompt counted at {turn.measure.tokens}, so it was refitted.")
                model.refused(turn.prompt, turn.measure, refusal)
                turn = await turn.smaller(refusal)
                parts = await stack.enter_async_context(model.chat(turn.capped, turn.prompt))
            exchange = self._begin(caller.scope, visit, turn, window_source, *warnings)
            parts = part_reasoning(parts, turn, drop=self.settings.reasoning == "drop")
            yield exchange.report, self._recorded(parts, replace(exchange, began=began))

    async def fit(self, request: ChatRequest, caller: Caller) -> PendingReply:
        """For a caller who sends the prompt. `finish` takes the reply."""
        request, caller = as_agent(request, caller, self.settings)
        model, request = await self.fleet.open(request)
        with self.housekeeping.idle.paused(model.name):
            visit, turn, window_source = await self._plan(model, request, caller)
        return self._begin(caller.scope, visit, turn, window_source)

    async def finish(self, exchange: PendingReply, reply: Message) -> None:
        with self.housekeeping.idle.paused(exchange.turn.model.name):
            if exchange.visit is None:
                self.housekeeping.after_side_request(exchange.turn.model)
                return
            self.housekeeping.after_reply(exchange.visit, exchange.turn, reply)
            whole = exchange.visit.whole.continued(reply)
            await self.memories.record(exchange.visit, whole, exchange.report["warnings"].append)

    async def aclose(self) -> None:
        await self.housekeeping.idle.aclose()
        await self.memories.aclose()
        await self.fleet.aclose()

    async def _plan(
        self, model: Model, request: ChatRequest, caller: Caller
    ) -> tuple[MemoryContext | None, FittedRequest, str]:
        request, window_source = await model.resolve(request, model.upstream.server.window)
        visit = None if is_side_request(request) else await self.memories.visit(caller, request.conversation)
        if visit:
            request = replace(request, conversation=visit.found.conversation)
        epoch = visit.epoch(model.name) if visit else None
        tool_bias = self.settings.policy(caller.scope.agent).tool_bias
        inputs = await fit_input(model, request, visit.found.memories if visit else Memories(), epoch, tool_bias)
        return visit, await fit_request(model, request, inputs, epoch), window_source

    def _begin(
        self, scope: Scope, visit: MemoryContext | None, turn: FittedRequest, window_source: str, *warnings: str
    ) -> PendingReply:
        if visit:
            visit.keep(turn.model.name, turn.fitting.epoch)
        report = self.reports.add(scope, turn, window_source, [*warnings, *_went_without(visit, turn)])
        exchange = PendingReply(scope, visit, turn, report)
        for watch in self.watchers:
            watch(exchange)
        return exchange

    async def _recorded(self, parts: Parts, exchange: PendingReply) -> Parts:
        turn, deltas, waited = exchange.turn, [], None
        async for part in parts:
            waited = waited or time.monotonic() - exchange.began
            if isinstance(part, Delta):
                deltas.append(part)
            else:
                exchange.report["reply"] = {
                    "prompt_tokens": part.prompt_tokens,
                    "tokens": part.reply_tokens,
                    "end": part.reason,
                    "first_token_seconds": round(waited, 3),
                }
                if part.prompt_tokens + (turn.capped.max_tokens or 0) > turn.fitting.inputs.budget.window:
                    exchange.report["warnings"].append(
                        "The server counted more than we did. The next request allows for it."
                    )
                turn.model.correct(turn.prompt, turn.measure, part.prompt_tokens)
                reply = Delta.joined(deltas)
                await self.finish(exchange, replace(Message.of("assistant", reply.text), calls=reply.calls))
            yield part


def _went_without(visit: MemoryContext | None, turn: FittedRequest) -> Iterator[str]:
    if visit:
        yield from visit.warnings
    elif len(turn.request.conversation.turns) > 1:
        yield "This looks like a front end's request for a title or tags, so it went without memory."
    yield from turn.request.warnings
    if unsent := sorted(set(turn.model.unsent(turn.request)) - QUIET):
        yield f"This model's server cannot take {', '.join(unsent)}, so the request went without."
