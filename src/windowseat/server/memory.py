"""The JSON routes under /windowseat/memory."""

from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from windowseat.engine import Engine
from windowseat.errors import InvalidRequest
from windowseat.memory.handle import AsyncMemory
from windowseat.server.callers import caller_of
from windowseat.server.chat import json_response
from windowseat.server.limits import read_json
from windowseat.settings import Settings
from windowseat.store import Scope
from windowseat.wire.fields import expect

Action = Callable[[AsyncMemory, Request], Awaitable[object]]


async def _list(memory: AsyncMemory, _: Request) -> object:
    return {
        "pins": await memory.pins(),
        "facts": await memory.facts(),
        "relationship": await memory.relationship(),
        "set_aside": await memory.set_aside(),
    }


async def _search(memory: AsyncMemory, request: Request) -> object:
    query, limit = request.query_params.get("q"), request.query_params.get("limit", "10")
    if not query or not (limit.isdecimal() and len(limit) < 7):
        raise InvalidRequest("A search needs ?q=WORDS, and takes a whole number as &limit=.")
    return await memory.search(query, int(limit))


async def _pin(memory: AsyncMemory, request: Request) -> object:
    return await memory.pin(await _text(request))


async def _correct(memory: AsyncMemory, request: Request) -> object:
    return await memory.correct(request.path_params["id"], await _text(request))


async def _text(request: Request) -> str:
    return await read_json(request, lambda body: expect(body.get("text"), str, "text"))


ACTIONS: list[tuple[str, str, Action]] = [
    ("GET", "", _list),
    ("DELETE", "", lambda memory, _: memory.erase()),
    ("GET", "/search", _search),
    ("GET", "/export", lambda memory, _: memory.export()),
    ("POST", "/pins", _pin),
    ("DELETE", "/pins/{id}", lambda memory, request: memory.unpin(request.path_params["id"])),
    ("GET", "/chats", lambda memory, _: memory.chats()),
    ("GET", "/{id}/preview", lambda memory, request: memory.preview(request.path_params["id"])),
    ("POST", "/{id}/restore", lambda memory, request: memory.restore(request.path_params["id"])),
    ("PUT", "/{id}", _correct),
    ("DELETE", "/{id}", lambda memory, request: memory.forget(request.path_params["id"])),
]


def _callers_own(request: Request, settings: Settings) -> Scope:
    return caller_of(request, settings).scope


def memory_routes(
    engine: Engine, base: str = "/windowseat/memory", owner_of: Callable[[Request, Settings], Scope] = _callers_own
) -> list[Route]:
    def route(method: str, path: str, action: Action) -> Route:
        async def endpoint(request: Request) -> Response:
            result = await action(AsyncMemory(engine.memories, owner_of(request, engine.settings)), request)
            return Response(status_code=204) if result is None else json_response(result)

        return Route(base + path, endpoint, methods=[method])

    return [route(*entry) for entry in ACTIONS]
