"""Windowseat's own routes, under /windowseat."""

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from windowseat.engine import Engine
from windowseat.server.callers import caller_of, require_admin
from windowseat.server.chat import json_response
from windowseat.server.health import Health
from windowseat.server.inspector import inspector_routes
from windowseat.server.keyring import Keyring
from windowseat.server.mcp import McpEndpoint
from windowseat.server.memory import memory_routes
from windowseat.server.metrics import Metrics


def management_routes(engine: Engine, keyring: Keyring, metrics: Metrics) -> list[BaseRoute]:
    health = Health(engine, keyring)

    async def report(request: Request) -> Response:
        scope = caller_of(request, engine.settings).scope
        return json_response(await engine.traces.report(scope, request.path_params["id"]))

    async def state(_: Request) -> Response:
        return json_response(await health.read())

    async def counts(request: Request) -> Response:
        require_admin(request)
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def stats(request: Request) -> Response:
        require_admin(request)
        return json_response(await engine.traces.stats.read(), headers={"Cache-Control": "no-store"})

    return [
        Route("/windowseat/reports/{id}", report),
        Route("/windowseat/health", state),
        Route("/windowseat/metrics", counts),
        Route("/windowseat/stats", stats),
        Route("/windowseat/mcp", McpEndpoint(engine), methods=["GET", "POST", "DELETE"]),
        *memory_routes(engine),
        *inspector_routes(engine),
    ]
