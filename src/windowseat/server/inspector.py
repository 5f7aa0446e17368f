"""The inspector: its files, and the JSON that only it reads."""

import asyncio
import time
from contextlib import suppress
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from windowseat.engine import Engine
from windowseat.errors import NotFound, Refused, WindowseatError
from windowseat.fitting.pieces import as_given, labelled, parts_of
from windowseat.server import memory, memory_views
from windowseat.server.callers import caller_of
from windowseat.server.chat import json_response
from windowseat.store import Scope

PAGE = {file.name: file for file in files("windowseat.server").joinpath("page").iterdir()}
TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
# A browser's cache is a disk too.
HEADERS = {"Content-Security-Policy": POLICY, "Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


def list_refusal(request: Request, error: WindowseatError) -> None:
    """For a request to a model that was refused before it could be read, if it is known whose it was."""
    engine: Engine = request.app.state.engine
    if hasattr(request.state, "key") and not engine.settings.user_from_body:
        with suppress(WindowseatError):
            engine.traces.refused(caller_of(request, engine.settings).scope, error)


async def _file(request: Request) -> Response:
    if (name := request.path_params.get("name", "index.html")) not in PAGE:
        raise NotFound(f"The inspector has no file {name!r}.")
    return Response(PAGE[name].read_bytes(), headers=HEADERS, media_type=TYPES[name.rpartition(".")[2]])


async def _requests(engine: Engine, owner: Scope, request: Request) -> object:
    """The page asks every second, so no connection stays open to hold up a shutdown."""
    traces = await engine.traces.of(owner)
    states = ((t.id, t.state, t.stage, t.report and len(t.report["warnings"])) for t in traces)
    stamp = str(hash((owner, *states)))
    rows = None if request.query_params.get("seen") == stamp else [trace.row for trace in traces]
    return {"user": owner.user, "agent": owner.agent, "now": time.time(), "stamp": stamp, "rows": rows}


async def _request(engine: Engine, owner: Scope, request: Request) -> object:
    trace, held = await engine.traces.get(owner, request.path_params["id"])
    reply = held.reply and parts_of(held.reply)
    return {"row": trace.row, "report": trace.report, "delays": trace.delays, "reply": reply}


async def _prompt(engine: Engine, owner: Scope, request: Request) -> object:
    _, held = await engine.traces.get(owner, request.path_params["id"])
    if held.fitting is None:
        return None
    string = held.transcript and held.transcript.write(held.fitting.prompt)
    return await asyncio.to_thread(labelled, held.fitting) | {"string": string}


async def _messages(engine: Engine, owner: Scope, request: Request) -> object:
    _, held = await engine.traces.get(owner, request.path_params["id"])
    if held.fitting is None:
        raise NotFound("This request's messages are no longer held. Newer requests took their room.")
    return as_given(held.fitting.inputs, request.path_params["first"], request.path_params["last"])


def _callers_own(engine: Engine, request: Request) -> Scope:
    return caller_of(request, engine.settings).scope


def _named(engine: Engine, request: Request) -> Scope:
    """The page names whom it shows, since by now its address or its key may stand for somebody else."""
    owner = Scope(request.query_params.get("user", ""), request.query_params.get("agent", ""))
    if not _callers_own(engine, request).covers(owner):
        raise Refused("Nothing was done, since this page now belongs to another user.", 409, "other_owner")
    return owner


def inspector_routes(engine: Engine) -> list[Route]:
    def route(method: str, path: str, view: memory.View, is_named: bool = True) -> Route:
        async def endpoint(request: Request) -> Response:
            result = await view(engine, (_named if is_named else _callers_own)(engine, request), request)
            response = result if isinstance(result, Response) else json_response(result)
            response.headers.update(HEADERS)
            return response

        return Route(f"/windowseat/inspector/{path}", endpoint, methods=[method])

    async def users(request: Request) -> Response:
        """It is for no owner, since a key that is refused one page must learn which are open to it."""
        return json_response(await memory_views.users(engine, request), headers=HEADERS)

    return [
        Route("/windowseat", lambda _: RedirectResponse("windowseat/")),
        Route("/windowseat/", _file),
        Route("/windowseat/page/{name}", _file),
        Route("/windowseat/inspector/users", users),
        route("GET", "requests", _requests, is_named=False),
        route("GET", "requests/{id}", _request, is_named=False),
        route("GET", "requests/{id}/prompt", _prompt, is_named=False),
        route("GET", "requests/{id}/messages/{first:int}-{last:int}", _messages, is_named=False),
        route("GET", "overview", memory_views.overview),
        route("GET", "matches", memory_views.matches),
        route("GET", "sources/{id}", memory_views.source),
        route("GET", "timeline", memory_views.timeline),
        route("POST", "memory/{id}/pin", memory_views.pin),
        route("POST", "recall", memory_views.recall),
        route("POST", "import", memory_views.import_file),
        *(route(method, f"memory{path}", memory.as_view(action)) for method, path, action in memory.ACTIONS),
    ]
