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
from windowseat.store import Scope
from windowseat.wire.fields import expect

Action = Callable[[AsyncMemory, Request], Awaitable[object]]
View = Callable[[Engine, Scope, Request], Awaitable[object]]


async def _list(memory: AsyncMemory, _: Request) -> object:
    return {
        "pins": await memory.pins(),
        "facts": await memory.facts(),
        "relationship": await memory.relationship(),
        "set_aside": await memory.set_aside(),
    }


def search_of(request: Request) -> tuple[str, int]:
    query = request.query_params.get("q")
    limit = request.query_params.get("limit", "10")
    if not query or query.isspace() or not (limit.isdecimal() and len(limit) < 7):
        raise InvalidRequest("A search needs ?q=WORDS, and takes a whole number as &limit=.")
    return query, int(limit)


async def _add(memory: AsyncMemory, request: Request) -> object:
    return await memory.add(await text_of(request))


async def _pin(memory: AsyncMemory, request: Request) -> object:
    return await memory.pin(await text_of(request))


async def _correct(memory: AsyncMemory, request: Request) -> object:
    return await memory.correct(request.path_params["id"], await text_of(request))


async def text_of(request: Request) -> str:
    return await read_json(request, lambda body: expect(body.get("text"), str, "text"))


ACTIONS: list[tuple[str, str, Action]] = [
    ("GET", "", _list),
    ("DELETE", "", lambda memory, _: memory.erase()),
    ("GET", "/profile", lambda memory, _: memory.profile()),
    ("GET", "/search", lambda memory, request: memory.search(*search_of(request))),
    ("GET", "/export", lambda memory, _: memory.export()),
    ("POST", "/facts", _add),
    ("POST", "/pins", _pin),
    ("DELETE", "/pins/{id}", lambda memory, request: memory.unpin(request.path_params["id"])),
    ("GET", "/chats", lambda memory, _: memory.chats()),
    ("GET", "/{id}/preview", lambda memory, request: memory.preview(request.path_params["id"])),
    ("POST", "/{id}/restore", lambda memory, request: memory.restore(request.path_params["id"])),
    ("POST", "/{id}/unlink", lambda memory, request: memory.unlink(request.path_params["id"])),
    ("GET", "/secrets", lambda memory, _: memory.secrets()),
    ("DELETE", "/secrets", lambda memory, _: memory.wipe_secrets()),
    ("PUT", "/{id}", _correct),
    ("DELETE", "/{id}", lambda memory, request: memory.forget(request.path_params["id"])),
]


def as_view(action: Action) -> View:
    return lambda engine, owner, request: action(AsyncMemory(engine.memories, owner), request)


def memory_routes(engine: Engine) -> list[Route]:
    def route(method: str, path: str, action: Action) -> Route:
        async def endpoint(request: Request) -> Response:
            result = await as_view(action)(engine, caller_of(request, engine.settings).scope, request)
            return Response(status_code=204) if result is None else json_response(result)

        return Route(f"/windowseat/memory{path}", endpoint, methods=[method])

    return [route(*entry) for entry in ACTIONS]
