"""What the inspector does with memory, beyond the public routes."""

import asyncio
import io
import json
from collections.abc import AsyncIterator

from starlette.requests import Request
from starlette.responses import StreamingResponse

from windowseat.conversation import Message, arrange
from windowseat.engine import Engine
from windowseat.errors import InvalidRequest, WindowseatError
from windowseat.fitting import Budget, FitInput, fit_conversation
from windowseat.fitting.budget import COMFORTABLE_WINDOW, LEAST_WINDOW
from windowseat.fitting.pieces import offered
from windowseat.memory import ChatInfo, browsing
from windowseat.memory.importing import Import
from windowseat.server.callers import caller_of
from windowseat.server.memory import search_of, text_of
from windowseat.store import Scope
from windowseat.store.records import check_name
from windowseat.tokens import Estimate, Meter


async def overview(engine: Engine, owner: Scope, request: Request) -> object:
    """The page asks every second. Its lists are made only if something has changed."""
    memory, page = engine.memories.of(owner), caller_of(request, engine.settings).scope
    agents = sorted(scope.agent for scope in await engine.memories.scopes(page) if scope != page)
    stamp = str(hash((await browsing.stamp(memory), *agents)))
    if request.query_params.get("seen") == stamp:
        return None
    return {"stamp": stamp, "agents": agents, "lists": await browsing.overview(memory)}


async def matches(engine: Engine, owner: Scope, request: Request) -> object:
    """For the owner, and then for each of its agents."""
    found = []
    for scope in await engine.memories.scopes(owner):
        lists, has_more = await browsing.matches(engine.memories.of(scope), *search_of(request))
        found.append({"agent": scope.agent, "lists": lists, "has_more": has_more})
    return found


async def source(engine: Engine, owner: Scope, request: Request) -> object:
    return await engine.memories.of(owner).source(request.path_params["id"])


async def recall(engine: Engine, owner: Scope, request: Request) -> object:
    """The way of a chat's first message, up to the model. Since no reply follows, nothing of it is stored."""
    conversation = arrange([Message.of("user", await text_of(request))])
    context = await engine.memories.of(owner).retrieve(conversation, ChatInfo())
    windows = [trace.report["window"] for trace in await engine.traces.of(owner) if trace.report]
    window = windows[-1] if windows else max(engine.settings.window or COMFORTABLE_WINDOW, LEAST_WINDOW)
    inputs = FitInput(context.conversation, Budget(window), Meter(Estimate()), context.memories)
    fitting = await asyncio.to_thread(fit_conversation, inputs)
    return {"window": window, "warnings": context.warnings, **offered(fitting)}


async def import_file(engine: Engine, owner: Scope, request: Request) -> object:
    """Answers with a line of JSON after each batch. Whoever's export it is, it goes to the owner."""

    def check_agent(agent: str) -> None:
        check_name("agent", agent, engine.settings.max_name_length)
        if not owner.covers(Scope(owner.user, agent)):
            raise InvalidRequest("It is no part of this page's agent. Import the file on the user's own page.")

    async def steps() -> AsyncIterator[str]:
        try:
            async for faults in job.run(file):
                yield json.dumps({"tally": job.tally, "faults": faults}) + "\n"
        except WindowseatError as error:
            yield json.dumps({"error": str(error)}) + "\n"
        else:
            yield json.dumps({"is_done": True}) + "\n"

    if not owner.user:
        raise InvalidRequest("Memory belongs to a user. Choose one first.")
    file = io.BytesIO(await request.body())
    job = Import("The file", lambda _, agent: engine.memories.of(Scope(owner.user, agent or owner.agent)), check_agent)
    return StreamingResponse(steps(), media_type="application/x-ndjson")
