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
from windowseat.server.callers import caller_of
from windowseat.server.chat import HEADERS, ChatResponse, Protocol, json_response
from windowseat.server.guard import LOCAL_ORIGIN, LocalOnly
from windowseat.server.own import own_routes
from windowseat.server.relay import relay
from windowseat.wire import ollama, openai
from windowseat.wire.fields import read_body

log = logging.getLogger("windowseat")

METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
GENERATING = ("api/generate", "v1/completions", "v1/responses", "v1/messages")


def create_app(engine: Engine) -> Starlette:
    async def ollama_chat(request: Request) -> Response:
        body = read_body(await request.body())
        if ollama.only_loads(body):
            return await relay(engine.backend.api, request, "api/chat")
        return ChatResponse(engine, ollama.read_request(body), caller_of(request, engine.settings, body), ollama)

    async def openai_chat(request: Request) -> Response:
        body = read_body(await request.body())
        return ChatResponse(engine, openai.read_request(body), caller_of(request, engine.settings, body), openai)

    async def other(request: Request) -> Response:
        path = request.path_params["path"]
        if path.startswith("windowseat/"):
            raise NotFound(f"There is no route {request.method} /{path}.")
        if path in GENERATING:
            engine.housekeeping.idle.cancel()
        return await relay(engine.backend.api, request, path)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        engine.bank.embedder.start()
        yield
        await engine.aclose()

    routes = [
        Route("/api/chat", ollama_chat, methods=["POST"]),
        Route("/v1/chat/completions", openai_chat, methods=["POST"]),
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
    protocol: Protocol = openai if "/v1/" in request.url.path else ollama
    log.warning("Refused a request: %s", error)
    return json_response(protocol.write_error(error), error.status)
