"""The routes. Each also answers under /u/USER and /u/USER/a/AGENT."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from windowseat.engine import Engine
from windowseat.errors import NotFound, WindowseatError
from windowseat.server.chat import HEADERS, json_response
from windowseat.server.guard import LOCAL_ORIGIN, LocalOnly
from windowseat.server.models import model_routes
from windowseat.server.own import own_routes
from windowseat.server.relay import relay_to_owner
from windowseat.server.ways_in import answering_routes, write_error
from windowseat.wire.fields import given

log = logging.getLogger("windowseat")

METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]


def create_app(engine: Engine) -> Starlette:
    async def other(request: Request) -> Response:
        path = request.path_params["path"]
        if path.startswith("windowseat/"):
            raise NotFound(f"There is no route {request.method} /{path}.")
        return await relay_to_owner(engine.fleet, request, path)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        engine.bank.embedder.start()
        yield
        await engine.aclose()

    routes = [
        *answering_routes(engine),
        *model_routes(engine),
        *own_routes(engine),
        Route("/{path:path}", other, methods=METHODS),
    ]
    cors = Middleware(
        CORSMiddleware,
        allow_origin_regex=LOCAL_ORIGIN.pattern,
        allow_methods=METHODS,
        allow_headers=["*"],
        expose_headers=HEADERS,
    )
    return Starlette(
        routes=[Mount("/u/{user}/a/{agent}", routes=routes), Mount("/u/{user}", routes=routes), *routes],
        middleware=[Middleware(LocalOnly), cors],
        exception_handlers={WindowseatError: _refuse},
        lifespan=lifespan,
    )


def _refuse(request: Request, error: Exception) -> Response:
    assert isinstance(error, WindowseatError)
    log.warning("Refused a request: %s", error)
    headers = given({"Retry-After": error.retry_after})
    return json_response(write_error(request, error), error.status, headers)
