"""Windowseat's own routes, under /windowseat."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from windowseat.engine import Engine
from windowseat.server.callers import caller_of
from windowseat.server.chat import json_response
from windowseat.server.inspector import inspector_routes
from windowseat.server.memory import memory_routes


def own_routes(engine: Engine) -> list[BaseRoute]:
    async def report(request: Request) -> Response:
        scope = caller_of(request, engine.settings).scope
        return json_response(await engine.reports.get(scope, request.path_params["id"]))

    return [Route("/windowseat/reports/{id}", report), *memory_routes(engine), *inspector_routes(engine)]
