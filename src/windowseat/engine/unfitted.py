"""Requests that have nothing to fit: a lone prompt to complete, and a chat to count."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from windowseat.backends.upstream import Measure, Model, Parts
from windowseat.conversation import ChatRequest, Prompt
from windowseat.engine.engine import Engine
from windowseat.engine.fitted import fit_input
from windowseat.engine.identify import as_agent
from windowseat.engine.reasoning import split_reasoning
from windowseat.errors import ContextOverflow, PromptRefused
from windowseat.fitting import Memories
from windowseat.fitting.budget import LEAST_RESERVE
from windowseat.memory import Caller
from windowseat.settings import Policy
from windowseat.wire.think import OPEN


async def count(engine: Engine, request: ChatRequest, caller: Caller) -> int:
    """Of the request as it stands, before any fitting."""
    model, request = await engine.fleet.open(as_agent(request, caller, engine.settings)[0])
    return (await _measured(model, model.translated(request)))[2].tokens


@asynccontextmanager
async def complete(engine: Engine, request: ChatRequest, caller: Caller) -> AsyncIterator[tuple[int, int, Parts]]:
    """Gives the prompt's tokens, the window and the reply. It neither reads nor writes memory."""
    model, request = await engine.fleet.open(as_agent(request, caller, engine.settings)[0])
    with engine.housekeeping.idle.paused(model.name):
        request, prompt, measure = await _measured(model, request)
        assert request.window
        rest = (await model.meter(request)).text(request.extra.get("suffix") or "")
        tokens = measure.tokens + rest + len(request.extra.get("context") or ())
        reserve, room = min(request.max_tokens or LEAST_RESERVE, LEAST_RESERVE), request.window - tokens
        if room < reserve:
            remedy = "A lone prompt has no turns to condense. Shorten it, use a chat route, or raise the window."
            raise ContextOverflow(request.window, {"prompt": tokens, "reply": reserve}, remedy)
        if request.max_tokens or not model.hosted:
            request = replace(request, max_tokens=min(request.max_tokens or room, room))
        opened, drop = _opens_think(model, request, prompt, measure), engine.settings.reasoning == "drop"
        try:
            async with model.complete(request, prompt) as parts:
                yield tokens, request.window or 0, split_reasoning(parts, request, opened, drop)
        except PromptRefused as refusal:
            model.refused(prompt, measure, refusal)
            raise
        engine.housekeeping.after_side_request(model)


def _opens_think(model: Model, request: ChatRequest, prompt: Prompt, measure: Measure) -> bool:
    """A raw prompt passes through no template, so only its own text can open the tag."""
    is_raw = request.extra.get("raw") or (request.dialect == "openai" and model.upstream.server.kind != "ollama")
    return prompt.messages[-1].text.rstrip().endswith(OPEN) if is_raw else measure.opens_think


async def _measured(model: Model, request: ChatRequest) -> tuple[ChatRequest, Prompt, Measure]:
    request, _ = await model.resolve(request, model.upstream.server.window)
    inputs = await fit_input(model, request, Memories(), None, Policy())
    plan = inputs.untouched()
    prompt, usage = inputs.prompt(plan), await asyncio.to_thread(inputs.usage, plan)
    return request, prompt, await model.measure(request, prompt, sum(usage.values()))
