"""Counts a chat without fitting it."""

from windowseat.conversation import ChatRequest
from windowseat.engine.engine import Engine
from windowseat.engine.identify import as_agent
from windowseat.engine.inputs import count_whole, fit_input
from windowseat.evidence import Memories
from windowseat.memory import Caller
from windowseat.settings import Policy


async def count(engine: Engine, request: ChatRequest, caller: Caller) -> int:
    """The tokens of the request as it stands, before any fitting."""
    request, _ = as_agent(request, caller, engine.settings)
    model, request = await engine.fleet.open(request)
    request, _ = await model.resolve(model.translated(request), model.upstream.server.window)
    inputs = await fit_input(model, request, Memories(), None, Policy())
    _, tokens = await count_whole(model, request, inputs)
    return tokens
