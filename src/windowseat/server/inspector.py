"""The inspector: its files, and the JSON that only it reads."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from windowseat.engine import Engine
from windowseat.engine.traces import Traces
from windowseat.errors import NotFound, Refused
from windowseat.fitting.pieces import as_given, labelled
from windowseat.server.callers import caller_of
from windowseat.server.chat import json_response
from windowseat.server.memory import memory_routes
from windowseat.settings import Settings
from windowseat.store import Scope

PAGE = {file.name: file for file in files("windowseat.server").joinpath("page").iterdir()}
TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
# A browser's cache is a disk too.
HEADERS = {"Content-Security-Policy": POLICY, "Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Views:
    """What the page asks for, each for one scope."""

    def __init__(self, engine: Engine) -> None:
        self._registry, self._traces = engine.memories, Traces(engine.memories)
        engine.watchers.append(self._traces.add)

    async def scope(self, scope: Scope, _: Request) -> object:
        agents = sorted(other.agent for other in await self._registry.scopes(Scope(scope.user)) if other.agent)
        return {"user": scope.user, "agent": scope.agent, "agents": agents if scope.user and not scope.agent else []}

    async def requests(self, scope: Scope, request: Request) -> object:
        """The page asks every second, so no connection stays open to hold up a shutdown."""
        traces = await self._traces.of(scope)
        stamp = str(hash(tuple((t.report["id"], bool(t.report["reply"]), len(t.report["warnings"])) for t in traces)))
        is_seen = request.query_params.get("seen") == stamp
        return {"stamp": stamp, "rows": None if is_seen else [trace.row for trace in traces]}

    async def request(self, scope: Scope, request: Request) -> object:
        trace, fitting = await self._traces.get(scope, request.path_params["id"])
        prompt = await asyncio.to_thread(labelled, fitting) if fitting else None
        return {"row": trace.row, "report": trace.report, "prompt": prompt}

    async def messages(self, scope: Scope, request: Request) -> object:
        _, fitting = await self._traces.get(scope, request.path_params["id"])
        if fitting is None:
            raise NotFound("This request's messages are no longer held. Newer requests took their room.")
        return as_given(fitting.inputs, request.path_params["first"], request.path_params["last"])

    async def notes(self, scope: Scope, _: Request) -> object:
        return await self._registry.of(scope).notes()

    async def source(self, scope: Scope, request: Request) -> object:
        if agent := request.query_params.get("agent"):  # for a request to one of the user's agents
            scope = Scope(scope.user, scope.agent or agent)
        return await self._registry.of(scope).source(request.path_params["id"])


def _named_owner(request: Request, settings: Settings) -> Scope:
    """The page names whom it shows. By now its address or its key may stand for somebody else."""
    owner = Scope(request.query_params.get("user", ""), request.query_params.get("agent", ""))
    if not caller_of(request, settings).scope.covers(owner):
        raise Refused("Nothing was done, since this page now belongs to another user.", 409, "other_owner")
    return owner


async def _file(request: Request) -> Response:
    if (name := request.path_params.get("name", "index.html")) not in PAGE:
        raise NotFound(f"The inspector has no file {name!r}.")
    return Response(PAGE[name].read_bytes(), headers=HEADERS, media_type=TYPES[name.rpartition(".")[2]])


def inspector_routes(engine: Engine) -> list[Route]:
    def route(path: str, view: Callable[[Scope, Request], Awaitable[object]]) -> Route:
        async def endpoint(request: Request) -> Response:
            return json_response(await view(caller_of(request, engine.settings).scope, request), headers=HEADERS)

        return Route(f"/windowseat/inspector/{path}", endpoint)

    views = Views(engine)
    return [
        Route("/windowseat", lambda _: RedirectResponse("windowseat/")),
        Route("/windowseat/", _file),
        Route("/windowseat/page/{name}", _file),
        route("scope", views.scope),
        route("requests", views.requests),
        route("requests/{id}", views.request),
        route("requests/{id}/messages/{first:int}-{last:int}", views.messages),
        route("notes", views.notes),
        route("sources/{id}", views.source),
        *memory_routes(engine, "/windowseat/inspector/memory", _named_owner),
    ]
