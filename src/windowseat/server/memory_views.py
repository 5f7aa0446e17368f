"""What the inspector does with memory, beyond the public routes."""

import asyncio
import io
import json
from collections.abc import AsyncIterator

from starlette.requests import Request
from starlette.responses import StreamingResponse

from windowseat.conversation import Json, Message, arrange
from windowseat.engine import Engine
from windowseat.errors import InvalidRequest, NotFound, WindowseatError
from windowseat.fitting import Budget, FitInput, Fitting, fit_conversation
from windowseat.fitting.budget import COMFORTABLE_WINDOW, LEAST_WINDOW
from windowseat.fitting.pieces import offered
from windowseat.memory import ChatInfo, browsing, control
from windowseat.memory.importing import Import
from windowseat.memory.search import Rank, search_all
from windowseat.server.callers import caller_of
from windowseat.server.memory import search_of, text_of
from windowseat.store import Scope
from windowseat.store.records import check_name
from windowseat.tokens import Estimate, Meter

MOST_RELATED = 10
NO_WORDS = "…"  # a message that asks nothing of memory


async def users(engine: Engine, request: Request) -> object:
    """Those whose pages the caller may open."""
    if (key := request.state.key) and key.role != "front-end":
        return [key.name]
    return sorted({scope.user for scope in await engine.memories.stored()})


async def overview(engine: Engine, owner: Scope, request: Request) -> object:
    """The page asks every second. Its lists are made only if something has changed."""
    memory = engine.memories.of(owner)
    agents = await _agents(engine, caller_of(request, engine.settings).scope)
    stamp = str(hash((await memory.run(browsing.stamp), *agents)))
    if request.query_params.get("seen") == stamp:
        return None
    return {"stamp": stamp, "agents": agents, "lists": await browsing.overview(memory)}


async def matches(engine: Engine, owner: Scope, request: Request) -> object:
    """In the memory of the owner, and of each of its agents."""
    query, limit = search_of(request)
    agents = await _agents(engine, owner)
    hits: list[Json] = []
    for agent in (owner.agent, *agents):
        memory = engine.memories.of(Scope(owner.user, agent))
        found = await memory.run(search_all, query, await memory.meaning(query), limit + MOST_RELATED)
        hits += (hit | {"agent": agent} for hit in found)
    matching = sorted((hit for hit in hits if hit["rank"] != Rank.RELATED), key=lambda hit: hit["rank"])
    related = [hit for hit in hits if hit["rank"] == Rank.RELATED][:MOST_RELATED]
    return {"agents": agents, "matches": matching[:limit], "has_more": len(matching) > limit, "related": related}


async def _agents(engine: Engine, owner: Scope) -> list[str]:
    stored = await engine.memories.stored(owner.user)
    return sorted({scope.agent for scope in stored if owner.covers(scope) and scope != owner})


async def pin(engine: Engine, owner: Scope, request: Request) -> object:
    return await engine.memories.of(owner).run(control.pin_named, request.path_params["id"])


async def source(engine: Engine, owner: Scope, request: Request) -> object:
    """An agent's prompt may quote its user's own memory."""
    try:
        return await engine.memories.of(owner).run(browsing.source, request.path_params["id"])
    except NotFound:
        if not (owner.agent and engine.settings.policy(owner.agent).read_user_memory):
            raise
        return await engine.memories.of(Scope(owner.user)).run(browsing.source, request.path_params["id"])


async def recall(engine: Engine, owner: Scope, request: Request) -> object:
    fitting, warnings = await _new_chat(engine, owner, await text_of(request))
    return {"window": fitting.inputs.budget.window, "warnings": warnings, **offered(fitting)}


async def timeline(engine: Engine, owner: Scope, _: Request) -> object:
    fitting, warnings = await _new_chat(engine, owner, NO_WORDS)
    text = "".join(message.text for message in fitting.prompt.messages if message.role == "system")
    return {"window": fitting.inputs.budget.window, "warnings": warnings, "text": text.strip()}


async def _new_chat(engine: Engine, owner: Scope, text: str) -> tuple[Fitting, list[str]]:
    """The way of a chat's first message, up to the model. Since no reply follows, nothing of it is stored."""
    context = await engine.memories.of(owner).retrieve(arrange([Message.of("user", text)]), ChatInfo())
    windows = [trace.report["window"] for trace in await engine.traces.of(owner) if trace.report]
    window = windows[-1] if windows else max(engine.settings.window or COMFORTABLE_WINDOW, LEAST_WINDOW)
    inputs = FitInput(context.conversation, Budget(window), Meter(Estimate()), context.memories)
    return await asyncio.to_thread(fit_conversation, inputs), context.warnings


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
