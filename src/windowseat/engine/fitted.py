"""One request on its way to the model: fitted by the meter, then checked against the server's rendering."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from windowseat.backends.upstream import Measure, Model
from windowseat.conversation import ChatRequest, Prompt
from windowseat.engine.epochs import epoch_of, last_timeline
from windowseat.engine.progress import timed
from windowseat.errors import ContextOverflow, PromptRefused
from windowseat.evidence import Memories
from windowseat.fitting import Budget, Epoch, FitInput, Fitting, Report, fit_conversation, with_moving_last
from windowseat.fitting.budget import USUAL_SPEED
from windowseat.memory import MemoryContext, ScopeMemory
from windowseat.settings import Policy
from windowseat.tokens import Estimate

ROUNDS = 5
ESTIMATE_MARGIN = 0.03
RETRY_SHARE = 0.75
LOW_ESTIMATE = 0.7  # of a first estimate, which an efficient vocabulary needs
REFUSING = ("ollama", "llama.cpp", "vllm")  # any other local server may cut a prompt without a word
ANY_MODELS_LIMIT = 4096  # a hosted model refuses a limit above its own, which we cannot learn


@dataclass(frozen=True)
class FittedRequest:
    """A request with the prompt that it became, ready to send."""

    model: Model
    request: ChatRequest
    fitting: Fitting
    prompt: Prompt
    measure: Measure
    cautious: FitInput | None = None  # the inputs by which it did not fit, if the server is to judge that

    @property
    def capped(self) -> ChatRequest:
        """The request with a reply limit that keeps the server from shifting the prompt's start out."""
        margin = 0 if self.measure.exact else int(self.measure.tokens * ESTIMATE_MARGIN)
        budget, reserve = self.fitting.inputs.budget, self.fitting.epoch.plan.reserve
        limit = max(budget.reply_room(self.measure.tokens + margin), reserve)
        is_needless = budget.hosted and not self.request.max_tokens and limit > ANY_MODELS_LIMIT
        return self.request if is_needless else replace(self.request, max_tokens=limit)

    async def smaller(self, refusal: PromptRefused) -> "FittedRequest":
        """Where the refusal has no figures, it proves only that the prompt is too long, not by how much."""
        inputs, epoch = self.cautious or self.fitting.inputs, self.fitting.epoch
        budget = replace(inputs.budget, window=min(inputs.budget.window, refusal.window or inputs.budget.window))
        room = budget.room(budget.reserve)
        share = min(room / refusal.tokens, 1.0) if refusal.tokens and refusal.window else RETRY_SHARE
        budget = replace(budget, headroom=max(room - int(self.measure.tokens * share), 0))
        return await fit_request(
            self.model, replace(self.request, window=budget.window), replace(inputs, budget=budget), epoch
        )


Fit = Callable[[Model, ChatRequest, FitInput, Epoch | None], Awaitable[FittedRequest]]


@dataclass(frozen=True)
class PendingReply:
    """A fitted request, and all that is needed to report on it and to record its reply."""

    memory: ScopeMemory
    context: MemoryContext | None  # None for a side request, which neither reads nor writes memory
    fitted: FittedRequest
    window_source: str
    report: Report = field(default_factory=dict)


async def fit_input_with_memory(
    model: Model, request: ChatRequest, memory: ScopeMemory, context: MemoryContext, speed: float
) -> tuple[FitInput, Epoch | None]:
    """With the epoch of the chat that the request continues."""
    epoch = epoch_of(memory, model.id, context)
    inputs = await fit_input(model, request, context.memories, epoch, memory.policy, speed)
    return replace(inputs, last_timeline=last_timeline(memory, model.id)), epoch


async def fit_input(
    model: Model,
    request: ChatRequest,
    memories: Memories,
    epoch: Epoch | None,
    policy: Policy,
    speed: float = USUAL_SPEED,
) -> FitInput:
    assert request.window
    limits = request.window, request.max_tokens, model.thinks(request), model.hosted
    budget = Budget(
        *limits,
        model.upstream.server.max_input_tokens,
        policy.long_messages == "excerpt",
        speed=speed,
        seconds=policy.recall_seconds,
        drift=epoch.drift if epoch else 0,
    )
    memories = replace(memories, sticky=not model.rewinds)
    inputs = FitInput(request.conversation, budget, await model.meter(request), memories, policy.tool_bias)
    return inputs if policy.move_to_end == "nothing" else with_moving_last(inputs, epoch, policy.move_to_end == "lines")


async def fit_to_send(model: Model, request: ChatRequest, inputs: FitInput, epoch: Epoch | None) -> FittedRequest:
    """An estimate runs high. Where it alone would refuse a request, a server that never cuts a prompt is the judge."""
    try:
        return await fit_request(model, request, inputs, epoch)
    except ContextOverflow as overflow:
        server, meter = model.upstream.server, inputs.meter
        refuses = model.hosted or model.learned_window or server.kind in REFUSING
        is_near = overflow.needed * LOW_ESTIMATE <= overflow.window and not server.max_input_tokens
        if not (refuses and is_near and isinstance(meter.text, Estimate)):
            raise
    hopeful = replace(meter, text=lambda text: math.ceil(meter.text(text) * LOW_ESTIMATE))
    return replace(await fit_request(model, request, replace(inputs, meter=hopeful), epoch), cautious=inputs)


async def fit_request(
    model: Model, request: ChatRequest, inputs: FitInput, epoch: Epoch | None, draft: Fitting | None = None
) -> FittedRequest:
    """`draft` is the fitting of these inputs, if it has been made already."""
    for _ in range(ROUNDS):
        with timed("fitting"):
            fitting = draft or await asyncio.to_thread(fit_conversation, inputs, epoch)
        prompt = fitting.prompt
        measure = await model.measure(request, prompt, fitting.tokens - inputs.budget.drift)
        fitting = fitting.measured(measure.tokens, "exact" if measure.exact else "estimate")
        if measure.tokens <= inputs.budget.room(fitting.epoch.plan.reserve):
            return FittedRequest(model, request, fitting, prompt, measure)
        inputs, draft = fitting.inputs, None
    parts = {"prompt": measure.tokens, "reply": fitting.epoch.plan.reserve}
    raise ContextOverflow(inputs.budget.window, parts, "Shorten the latest message or raise the window.")
