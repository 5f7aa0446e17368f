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
from windowseat.errors import WindowseatError
from windowseat.server.chat import HEADERS, ChatResponse, Protocol, json_response
from windowseat.server.guard import LOCAL_ORIGIN, LocalOnly
from windowseat.server.relay import relay
from windowseat.settings import Settings
from windowseat.wire import ollama, openai
from windowseat.wire.fields import read_body

log = logging.getLogger("windowseat")

METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]


def create_app(settings: Settings) -> Starlette:
    engine = Engine(settings)

    async def ollama_chat(request: Request) -> Response:
        body = read_body(await request.body())
        if ollama.only_loads(body):
            return await relay(engine.backend.api, request, "api/chat")
        return ChatResponse(engine, ollama.read_request(body), _scope(request), ollama)

    async def openai_chat(request: Request) -> Response:
        return ChatResponse(engine, openai.read_request(read_body(await request.body())), _scope(request), openai)

    async def report(request: Request) -> Response:
        if found := engine.reports.get((_scope(request), request.path_params["id"])):
            return json_response(found)
        missing = "No such report. Only the latest are held, each under the base URL of its request."
        return json_response({"error": missing, "code": "report_not_found"}, 404)

    async def other(request: Request) -> Response:
        return await relay(engine.backend.api, request, request.path_params["path"])

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        await engine.aclose()

    routes = [
        Route("/api/chat", ollama_chat, methods=["POST"]),
        Route("/v1/chat/completions", openai_chat, methods=["POST"]),
        Route("/windowseat/reports/{id}", report),
        Route("/{path:path}", other, methods=METHODS),
    ]
    cors = {"allow_origin_regex": LOCAL_ORIGIN.pattern, "allow_methods": METHODS, "allow_headers": ["*"]}
    return Starlette(
        routes=[Mount("/u/{user}/a/{agent}", routes=routes), Mount("/u/{user}", routes=routes), *routes],
        middleware=[Middleware(LocalOnly), Middleware(CORSMiddleware, expose_headers=HEADERS, **cors)],  # type: ignore[arg-type]
        exception_handlers={WindowseatError: _refuse},
        lifespan=lifespan,
    )


def _scope(request: Request) -> str:
    return "/".join(request.path_params[key] for key in ("user", "agent") if key in request.path_params)


def _refuse(request: Request, error: Exception) -> Response:
    assert isinstance(error, WindowseatError)
    protocol: Protocol = openai if "/v1/" in request.url.path else ollama
    log.warning("Refused a request: %s", error)
    return json_response(protocol.write_error(error), error.status)
