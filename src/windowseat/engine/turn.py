"""One request on its way to the model: fitted by the meter, then checked against the server's rendering."""

import asyncio
from dataclasses import dataclass, replace

from windowseat.backends.ollama import Measure, Model
from windowseat.conversation import ChatRequest, Prompt
from windowseat.errors import ContextOverflow
from windowseat.fitting import Budget, Epoch, Fitting, fit_conversation

ROUNDS = 5
ESTIMATE_MARGIN = 0.03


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
        return replace(self.request, max_tokens=max(budget.reply_room(self.measure.tokens + margin), reserve))


async def prepare(
    model: Model, request: ChatRequest, epoch: Epoch | None, *, tool_bias: bool, headroom: int = 0
) -> Turn:
    assert request.window
    budget = Budget(request.window, request.max_tokens, model.thinks(request), headroom, epoch.drift if epoch else 0)
    meter = await model.meter(request)
    for _ in range(ROUNDS):
        fitting = await asyncio.to_thread(
            fit_conversation, request.conversation, budget, meter, tool_bias=tool_bias, epoch=epoch
        )
        prompt = fitting.prompt
        measure = await model.measure(request, prompt, fitting.tokens)
        fitting = fitting.measured(measure.tokens, "exact" if measure.exact else "estimate")
        if measure.tokens + fitting.epoch.plan.reserve <= budget.window:
            return Turn(model, request, fitting, prompt, measure)
        budget = fitting.desk.budget
    parts = {"prompt": measure.tokens, "reply": fitting.epoch.plan.reserve}
    raise ContextOverflow(budget.window, parts, "Shorten the latest message or raise the window.")
