"""One request on its way to the model: fitted by the meter, then checked against the server's rendering."""

import asyncio
from dataclasses import dataclass, replace

from windowseat.backends.upstream import Measure, Model
from windowseat.conversation import ChatRequest, Prompt
from windowseat.errors import ContextOverflow, PromptRefused
from windowseat.fitting import Budget, Desk, Epoch, Fitting, Memories, fit_conversation

ROUNDS = 5
ESTIMATE_MARGIN = 0.03
RETRY_SHARE = 0.75
ANY_MODELS_LIMIT = 4096  # a hosted model refuses a limit above its own, which we cannot learn


@dataclass(frozen=True)
class Turn:
    model: Model
    request: ChatRequest
    fitting: Fitting
    prompt: Prompt
    measure: Measure

    @property
    def capped(self) -> ChatRequest:
        """The request with a reply limit that keeps the server from shifting the prompt's front out."""
        margin = 0 if self.measure.exact else int(self.measure.tokens * ESTIMATE_MARGIN)
        budget, reserve = self.fitting.desk.budget, self.fitting.epoch.plan.reserve
        limit = max(budget.reply_room(self.measure.tokens + margin), reserve)
        is_needless = budget.hosted and not self.request.max_tokens and limit > ANY_MODELS_LIMIT
        return self.request if is_needless else replace(self.request, max_tokens=limit)

    async def smaller(self, refusal: PromptRefused) -> "Turn":
        """Where the refusal has no figures, it proves only that the prompt is too long, not by how much."""
        desk, epoch = self.fitting.desk, self.fitting.epoch
        budget = replace(desk.budget, window=min(desk.budget.window, refusal.window or desk.budget.window))
        room = budget.room(budget.reserve)
        share = min(room / refusal.tokens, 1.0) if refusal.tokens and refusal.window else RETRY_SHARE
        budget = replace(budget, headroom=max(room - int(self.measure.tokens * share), 0))
        return await settle(
            self.model, replace(self.request, window=budget.window), replace(desk, budget=budget), epoch
        )


async def lay_desk(
    model: Model, request: ChatRequest, memories: Memories, epoch: Epoch | None, tool_bias: bool
) -> Desk:
    assert request.window
    limits = request.window, request.max_tokens, model.thinks(request), model.hosted
    budget = Budget(*limits, model.upstream.server.max_input_tokens, drift=epoch.drift if epoch else 0)
    memories = replace(memories, sticky=not model.rewinds)
    return Desk(request.conversation, budget, await model.meter(request), memories, tool_bias)


async def settle(
    model: Model, request: ChatRequest, desk: Desk, epoch: Epoch | None, draft: Fitting | None = None
) -> Turn:
    """`draft` is this desk's fitting, if it has been made already."""
    for _ in range(ROUNDS):
        fitting = draft or await asyncio.to_thread(fit_conversation, desk, epoch)
        prompt = fitting.prompt
        measure = await model.measure(request, prompt, fitting.tokens - desk.budget.drift)
        fitting = fitting.measured(measure.tokens, "exact" if measure.exact else "estimate")
        if measure.tokens <= desk.budget.room(fitting.epoch.plan.reserve):
            return Turn(model, request, fitting, prompt, measure)
        desk, draft = fitting.desk, None
    parts = {"prompt": measure.tokens, "reply": fitting.epoch.plan.reserve}
    raise ContextOverflow(desk.budget.window, parts, "Shorten the latest message or raise the window.")
