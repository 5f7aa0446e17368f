"""The routes. Each also answers under /u/USER and /u/USER/a/AGENT, and under /temporary after those or alone."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from windowseat.engine import Engine
from windowseat.errors import NotFound
from windowseat.server.callers import BASES
from windowseat.server.chat import chat
from windowseat.server.endpoints import ENDPOINTS, answering_routes
from windowseat.server.keyring import Keyring
from windowseat.server.management import management_routes
from windowseat.server.metrics import Metrics
from windowseat.server.middleware import METHODS, GuardMiddleware
from windowseat.server.models import model_routes
from windowseat.server.relay import relay_to_owner

CHAT_ROUTES = tuple(path.removeprefix("/v1")[1:] for path, way in ENDPOINTS.items() if way.answer is chat)


def create_app(engine: Engine) -> Starlette:
    async def other(request: Request) -> Response:
        path = request.path_params["path"]
        if path.startswith("windowseat"):
            raise NotFound(f"There is no route {request.method} /{path}.")
        if request.method == "POST" and path.rstrip("/").endswith(CHAT_ROUTES):  # passed on, it would be cut silently
            raise NotFound(f"There is no route /{path}. An OpenAI client's base URL ends in /v1, and no other's does.")
        return await relay_to_owner(engine, request, path)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        resuming = asyncio.create_task(engine.memories.resume())
        yield
        resuming.cancel()
        await engine.aclose()

    keyring = Keyring(engine.memories.disk, engine.settings)
    metrics = Metrics(engine.traces.stats)
    routes = [
        *answering_routes(engine),
        *model_routes(engine),
        *management_routes(engine, keyring, metrics),
        Route("/{path:path}", other, methods=METHODS),
    ]
    app = Starlette(
        routes=[*(Mount(base, routes=routes) for base in BASES), *routes],
        middleware=[Middleware(GuardMiddleware, engine.settings, keyring, metrics)],
        lifespan=lifespan,
    )
    app.state.engine = engine
    app.state.settings = engine.settings
    return app
