"""One request on its way to the model: fitted by the meter, then checked against the server's rendering."""

import asyncio
from dataclasses import dataclass, replace

from windowseat.backends.ollama import Measure, Model
from windowseat.conversation import ChatRequest, Prompt
from windowseat.errors import ContextOverflow
from windowseat.fitting import Budget, Desk, Epoch, Fitting, Memories, fit_conversation

ROUNDS = 5
ESTIMATE_MARGIN = 0.03
RETRY_SHRINK = 0.25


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

    async def smaller(self) -> "Turn":
        """For a prompt that the server refused. That proves it is over the window, but not by how much."""
        desk, epoch = self.fitting.desk, self.fitting.epoch
        unused = desk.budget.window - epoch.plan.reserve - int(self.measure.tokens * (1 - RETRY_SHRINK))
        return await settle(
            self.model, self.request, replace(desk, budget=replace(desk.budget, headroom=unused)), epoch
        )


async def lay_desk(
    model: Model, request: ChatRequest, memories: Memories, epoch: Epoch | None, tool_bias: bool
) -> Desk:
    assert request.window
    budget = Budget(request.window, request.max_tokens, model.thinks(request), drift=epoch.drift if epoch else 0)
    memories = replace(memories, sticky=not model.rewinds)
    return Desk(request.conversation, budget, await model.meter(request), memories, tool_bias)


async def settle(model: Model, request: ChatRequest, desk: Desk, epoch: Epoch | None) -> Turn:
    for _ in range(ROUNDS):
        fitting = await asyncio.to_thread(fit_conversation, desk, epoch)
        prompt = fitting.prompt
        measure = await model.measure(request, prompt, fitting.tokens - desk.budget.drift)
        fitting = fitting.measured(measure.tokens, "exact" if measure.exact else "estimate")
        if measure.tokens + fitting.epoch.plan.reserve <= desk.budget.window:
            return Turn(model, request, fitting, prompt, measure)
        desk = fitting.desk
    parts = {"prompt": measure.tokens, "reply": fitting.epoch.plan.reserve}
    raise ContextOverflow(desk.budget.window, parts, "Shorten the latest message or raise the window.")
