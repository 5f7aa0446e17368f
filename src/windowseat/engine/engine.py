"""A turn from start to end: identify, fit, send, record, schedule."""

import logging
import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace

from cachetools import LRUCache

from windowseat.backends.ollama import Ollama
from windowseat.conversation import ChatRequest, Delta, End, Message
from windowseat.engine.epochs import Epochs
from windowseat.engine.idle import IdleWork
from windowseat.engine.reasoning import part_reasoning
from windowseat.engine.turn import Turn, prepare
from windowseat.errors import ContextOverflow, UpstreamError
from windowseat.fitting import Report, report, summary
from windowseat.settings import Settings

log = logging.getLogger("windowseat")

REPORTS_HELD = 1000
RETRY_SHRINK = 0.25


@dataclass(frozen=True)
class Reply:
    report: Report
    parts: AsyncIterator[Delta | End]


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.backend = Ollama(settings.upstream)
        self.reports: LRUCache[tuple[str, str], Report] = LRUCache(REPORTS_HELD)
        self._epochs = Epochs()
        self._idle = IdleWork()

    @asynccontextmanager
    async def chat(self, request: ChatRequest, scope: str = "") -> AsyncIterator[Reply]:
        """Enters once the server has accepted the prompt. Leaving early stops the model."""
        model = await self.backend.model(request.model)
        async with AsyncExitStack() as stack:
            stack.enter_context(self._idle.paused(model.name))
            request, window_source = await model.resolve(request, self.settings.window)
            epoch = self._epochs.find(scope, model.name, request.conversation)
            turn = await prepare(model, request, epoch, tool_bias=self.settings.tool_bias)
            warnings = []
            try:
                parts = await stack.enter_async_context(model.chat(turn.capped, turn.prompt))
            except UpstreamError as refusal:
                if refusal.code != ContextOverflow.code:
                    raise
                warnings.append(f"The server refused a prompt counted at {turn.measure.tokens}, so it was refitted.")
                turn = await self._refit_smaller(turn)
                parts = await stack.enter_async_context(model.chat(turn.capped, turn.prompt))
            self._epochs.keep(scope, model.name, request.conversation.chain[-1], turn.fitting.epoch)
            account = self._account(turn, scope, window_source, warnings)
            parts = part_reasoning(parts, turn, drop=self.settings.reasoning == "drop")
            yield Reply(account, self._recorded(parts, turn, scope, account))

    async def aclose(self) -> None:
        await self._idle.aclose()
        await self.backend.api.http.aclose()

    async def _refit_smaller(self, turn: Turn) -> Turn:
        """The refusal proves that the prompt is over the whole window, though not by how much."""
        budget = turn.fitting.desk.budget
        headroom = budget.window - turn.fitting.epoch.plan.reserve - int(turn.measure.tokens * (1 - RETRY_SHRINK))
        return await prepare(turn.model, turn.request, None, tool_bias=self.settings.tool_bias, headroom=headroom)

    def _account(self, turn: Turn, scope: str, window_source: str, warnings: list[str]) -> Report:
        account = report(turn.fitting)
        account.update(id=secrets.token_hex(12), model=turn.request.model, window_source=window_source)
        account.update(max_tokens=turn.capped.max_tokens, reply=None)
        account["warnings"] += warnings
        self.reports[scope, account["id"]] = account
        log.info("%s: %s, report %s", turn.model.name, summary(account), account["id"])
        return account

    async def _recorded(
        self, parts: AsyncIterator[Delta | End], turn: Turn, scope: str, account: Report
    ) -> AsyncIterator[Delta | End]:
        deltas = []
        async for part in parts:
            if isinstance(part, Delta):
                deltas.append(part)
            else:
                account["reply"] = {
                    "prompt_tokens": part.prompt_tokens,
                    "tokens": part.reply_tokens,
                    "end": part.reason,
                }
                turn.model.correct(turn.prompt, turn.measure, part.prompt_tokens)
                self._schedule_warm_up(turn, scope, Delta.joined(deltas))
            yield part

    def _schedule_warm_up(self, turn: Turn, scope: str, reply: Delta) -> None:
        unloads = str(turn.request.extra.get("keep_alive")) in ("0", "0s", "0m")
        desk = turn.fitting.desk
        has_room = desk.spare(turn.fitting.epoch.plan) > desk.meter.text(reply.text) + 2 * desk.usual_message
        if self.settings.warm_up and not (has_room or reply.calls or turn.model.hosted or unloads):
            self._idle.schedule(turn.model.name, lambda: self._warm_up(turn, scope, reply))

    async def _warm_up(self, turn: Turn, scope: str, reply: Delta) -> None:
        """If the next turn will need a compaction, does it now and has the server read the new front."""
        ahead = turn.request.conversation.continued(Message.of("assistant", reply.text), Message.of("user", "…"))
        request = replace(turn.request, conversation=ahead, format=None)
        with suppress(ContextOverflow):  # the next message may well be shorter than we guess
            tool_bias, headroom = self.settings.tool_bias, turn.fitting.desk.usual_message
            coming = await prepare(turn.model, request, turn.fitting.epoch, tool_bias=tool_bias, headroom=headroom)
            if coming.fitting.began:
                self._epochs.keep(scope, turn.model.name, ahead.chain[-2], coming.fitting.epoch.unannounced())
                async with turn.model.chat(replace(request, max_tokens=1), coming.prompt) as parts:
                    async for _ in parts:
                        pass
