"""What the packer is given: a request's conversation, with a budget, a token counter and memories."""

import asyncio

from windowseat.backends.upstream import Model
from windowseat.conversation import ChatRequest
from windowseat.evidence import Memories
from windowseat.fitting import Budget, Epoch, FitInput
from windowseat.settings import Policy
from windowseat.tuning import TUNING
from windowseat.wire.completions import Completion
from windowseat.wire.script import Script


async def fit_input(
    model: Model,
    request: ChatRequest,
    memories: Memories,
    epoch: Epoch | None,
    policy: Policy,
    speed: float = TUNING.usual_speed,
) -> FitInput:
    assert request.window
    budget = Budget(
        request.window,
        max_tokens=request.max_tokens,
        thinking=model.thinks(request),
        hosted=model.hosted,
        max_input=model.upstream.server.max_input_tokens,
        excerpts=policy.long_messages == "excerpt",
        speed=speed,
        seconds=policy.recall_seconds,
        drift=epoch.drift if epoch else 0,
    )
    is_script = isinstance(request, Completion) and isinstance(request.transcript, Script)
    meter = await model.meter(request)
    return FitInput(
        request.conversation, budget, meter, memories, policy.tool_bias, is_script=is_script, rewinds=model.rewinds
    )


async def count_whole(model: Model, request: ChatRequest, inputs: FitInput) -> tuple[int, int]:
    """The tokens of a request before any fitting: by the meter, and as the server will count them."""
    plan = inputs.untouched()
    predicted = await asyncio.to_thread(inputs.tokens, plan)
    measure = await model.measure(request, inputs.prompt(plan), predicted)
    return predicted, measure.tokens
