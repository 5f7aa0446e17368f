"""Counts a chat without fitting it."""

import asyncio

from windowseat.conversation import ChatRequest
from windowseat.engine.engine import Engine
from windowseat.engine.identify import as_agent
from windowseat.engine.inputs import fit_input
from windowseat.evidence import Memories
from windowseat.memory import Caller
from windowseat.settings import Policy


async def count(engine: Engine, request: ChatRequest, caller: Caller) -> int:
    """The tokens of the request as it stands, before any fitting."""
    model, request = await engine.fleet.open(as_agent(request, caller, engine.settings)[0])
    request, _ = await model.resolve(model.translated(request), model.upstream.server.window)
    inputs = await fit_input(model, request, Memories(), None, Policy())
    plan = inputs.untouched()
    usage = await asyncio.to_thread(inputs.usage, plan)
    return (await model.measure(request, inputs.prompt(plan), sum(usage.values()))).tokens
