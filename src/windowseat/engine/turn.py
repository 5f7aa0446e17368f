"""One request on its way from the caller to the model. Each step is a method, and fills in what the next one needs."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace

from windowseat.backends.upstream import Measure, Model, Parts
from windowseat.conversation import ChatRequest, End, Prompt
from windowseat.engine.epochs import epoch_of, keep_epoch, last_timeline
from windowseat.engine.identify import is_lone
from windowseat.engine.inputs import fit_input
from windowseat.engine.server_cache import PromptWatch, ServerCache
from windowseat.engine.trace import Contents, Trace
from windowseat.errors import ContextOverflow, PromptRefused
from windowseat.evidence import Memories
from windowseat.fitting import Epoch, FitInput, Fitting, Report, fit_conversation, report, summary, with_moving_last
from windowseat.memory import Caller, ChatInfo, MemoryContext, ScopeMemory
from windowseat.tokens import Estimate
from windowseat.wire.completions import Completion
from windowseat.wire.outgoing import QUIET

log = logging.getLogger("windowseat")

ROUNDS = 5
ESTIMATE_MARGIN = 0.03
RETRY_SHARE = 0.75
LOW_ESTIMATE = 0.7  # of a first estimate, which an efficient vocabulary needs
REFUSING = ("ollama", "llama.cpp", "vllm")  # any other local server may cut a prompt without a word
ANY_MODELS_LIMIT = 4096  # a hosted model refuses a limit above its own, which we cannot learn
SIDE_REQUEST = "This is taken for a program's side request, such as for a summary, so nothing was recalled or stored."


@dataclass(eq=False)
class Turn:
    """One request in progress, with all that has been worked out for it so far."""

    request: ChatRequest
    caller: Caller
    model: Model
    window_source: str
    memory: ScopeMemory
    cache: ServerCache
    trace: Trace
    warnings: list[str] = field(default_factory=list)

    # From `gather`
    context: MemoryContext | None = None  # None outside a chat, where memory is neither read nor written
    inputs: FitInput = field(init=False)
    epoch: Epoch | None = None  # the one that the chat has been in until now

    # From `pack`
    fitting: Fitting = field(init=False)
    prompt: Prompt = field(init=False)
    measure: Measure = field(init=False)
    cautious_inputs: FitInput | None = None  # the inputs before `pack_to_send` lowered their estimate

    @property
    def report(self) -> Report:
        return self.trace.full_report

    # Gather

    async def gather(self) -> None:
        """Asks memory what it has for this request."""
        if self.caller.side_request or is_lone(self.request):
            self.epoch = None
            self.inputs = await fit_input(self.model, self.request, Memories(), None, self.memory.policy)
            return
        sees_local = not self.model.hosted or self.model.upstream.server.share_memory
        chat = ChatInfo(
            self.caller.chat, bool(self.request.format), self.model.hosted, sees_local, speed=self.cache.tokens_a_second
        )
        self.trace.enter("recall")
        self.context = await self.memory.retrieve(self.request.conversation, chat)
        await self.prepare_inputs(self.context)

    async def prepare_inputs(self, context: MemoryContext) -> None:
        """Makes the packer's inputs from what memory gave."""
        self.trace.enter("model")
        self.request = replace(self.request, conversation=context.conversation)
        self.epoch = epoch_of(self.memory, self.model.id, context)
        speed = self.cache.tokens_a_second
        inputs = await fit_input(self.model, self.request, context.memories, self.epoch, self.memory.policy, speed)
        inputs = with_moving_last(inputs, self.epoch, self.memory.epochs.motions, self.memory.policy.move_to_end)
        self.inputs = replace(inputs, last_timeline=last_timeline(self.memory, self.model.id))

    # Pack

    async def pack(self, draft: Fitting | None = None) -> None:
        """Fits the prompt by the meter, and counts it as the server will, until it fits. `draft` is a first fitting."""
        inputs = self.inputs
        for _ in range(ROUNDS):
            self.trace.enter("fitting")
            fitting = draft or await asyncio.to_thread(fit_conversation, inputs, self.epoch)
            self.prompt = fitting.prompt
            self.trace.enter("model")
            self.measure = await self.model.measure(self.request, self.prompt, fitting.tokens - inputs.budget.drift)
            self.fitting = fitting.measured(self.measure.tokens, "exact" if self.measure.exact else "estimate")
            if self.measure.tokens <= inputs.budget.room(fitting.epoch.plan.reserve):
                return
            inputs = self.fitting.inputs
            draft = None
        parts = {"prompt": self.measure.tokens, "reply": fitting.epoch.plan.reserve}
        raise ContextOverflow(inputs.budget.window, parts, "Shorten the latest message or raise the window.")

    async def pack_to_send(self) -> None:
        """Packs. If only an estimate overflows, and the server refuses what is too long, packs with a lower one."""
        try:
            return await self.pack()
        except ContextOverflow as overflow:
            server = self.model.upstream.server
            meter = self.inputs.meter
            refuses = self.model.hosted or self.model.learned_window or server.kind in REFUSING
            is_near = overflow.needed * LOW_ESTIMATE <= overflow.window and not server.max_input_tokens
            if not (refuses and is_near and isinstance(meter.text, Estimate)):
                raise
        hopeful = replace(meter, text=lambda text: math.ceil(meter.text(text) * LOW_ESTIMATE))
        self.cautious_inputs = self.inputs
        self.inputs = replace(self.inputs, meter=hopeful)
        return await self.pack()

    async def _pack_smaller(self, refusal: PromptRefused) -> None:
        """Packs again after a refusal: by the server's figures if it gave any, or else to a share of the prompt."""
        inputs = self.cautious_inputs or self.fitting.inputs
        budget = replace(inputs.budget, window=min(inputs.budget.window, refusal.window or inputs.budget.window))
        room = budget.room(budget.reserve)
        share = min(room / refusal.tokens, 1.0) if refusal.tokens and refusal.window else RETRY_SHARE
        budget = replace(budget, headroom=max(room - int(self.measure.tokens * share), 0))
        self.request = replace(self.request, window=budget.window)
        self.inputs = replace(inputs, budget=budget)
        self.epoch = self.fitting.epoch
        await self.pack()

    # Send

    @property
    def max_tokens(self) -> int | None:
        """A limit for the reply that keeps the server from shifting the prompt's start out."""
        margin = 0 if self.measure.exact else int(self.measure.tokens * ESTIMATE_MARGIN)
        budget = self.fitting.inputs.budget
        limit = max(budget.reply_room(self.measure.tokens + margin), self.fitting.epoch.plan.reserve)
        is_needless = budget.hosted and not self.request.max_tokens and limit > ANY_MODELS_LIMIT
        return None if is_needless else limit

    async def send(self, stack: AsyncExitStack) -> Parts:
        """The reply, which lasts as long as the stack. A prompt that the server finds too long is packed once more."""
        self.write_report()
        try:
            return await stack.enter_async_context(self.sending(self.max_tokens))
        except PromptRefused as refusal:
            self.warnings.append(f"The server refused a prompt counted at {self.measure.tokens}, so it was refitted.")
            self.model.refused(self.prompt, self.measure, refusal)
            await self._pack_smaller(refusal)
        self.write_report()
        return await stack.enter_async_context(self.sending(self.max_tokens))

    @asynccontextmanager
    async def sending(self, max_tokens: int | None) -> AsyncIterator[Parts]:
        """One call of the model with the packed prompt. It tells the server's cache and the trace what was read."""
        self.trace.enter("server")
        meter = self.fitting.inputs.meter
        watch = PromptWatch(self.cache, self.caller.scope, self.prompt, self.measure.tokens, meter, self.trace)
        try:
            async with self.model.chat(replace(self.request, max_tokens=max_tokens), self.prompt) as parts:
                yield watch.over(parts)
        finally:
            watch.close()

    # Report

    def write_report(self) -> None:
        """Tells the trace of the packed prompt."""
        written = report(self.fitting)
        written.update(id=self.trace.id, model=self.request.model, window_source=self.window_source)
        written.update(max_tokens=self.max_tokens, reply=None)
        transcript = self.request.transcript if isinstance(self.request, Completion) else None
        self.trace.full_report.update(written)  # its caller may hold it already
        self.trace.contents = Contents(self.fitting, transcript, original_tokens=written["tokens"]["original"])
        self.trace.model = self.request.model
        self.trace.model_id = self.model.id
        self.trace.revision = self.inputs.memories.revision

    def accept(self, logs_text: bool) -> None:
        """Completes the report, keeps the epoch and logs the request, once the server has accepted its prompt."""
        self.report["warnings"] += [*self.warnings, *self._went_without()]
        if self.context:
            keep_epoch(self.memory, self.model.id, self.context, self.fitting.epoch)
        latest = self.inputs.messages[self.inputs.latest]
        text = f", {latest.text[:200]!r}" if logs_text and not self.memory.is_temporary else ""
        log.info("%s: %s, report %s%s", self.model.name, summary(self.report), self.trace.id, text)

    def learn_from_count(self, end: End) -> None:
        """Learns from the server's own count of the prompt."""
        if end.prompt_tokens + (self.max_tokens or 0) > self.fitting.inputs.budget.window:
            self.report["warnings"].append("The server counted more than we did. The next request allows for it.")
        self.model.correct(self.prompt, self.measure, end.prompt_tokens)

    def _went_without(self) -> Iterator[str]:
        if self.context:
            yield from self.context.warnings
        elif not is_lone(self.request):
            yield SIDE_REQUEST
        yield from self.request.warnings
        if unsent := sorted(set(self.model.unsent(self.request)) - QUIET):
            yield f"This model's server cannot take {', '.join(unsent)}, so the request went without."
