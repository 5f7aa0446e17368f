"""The route /windowseat/mcp. A request gets here through the same checks as any other."""

import asyncio
from importlib import import_module

from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from windowseat.engine import Engine
from windowseat.server.callers import caller_of
from windowseat.server.limits import read_json


class McpEndpoint:
    """Gives each request a server that knows only its caller's memory."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await asyncio.to_thread(import_module, "windowseat.server.mcp_tools")  # the first time takes a second
        from windowseat.server.mcp_tools import answer_over_http, memory_server

        request = Request(scope, receive)
        server = memory_server(self._engine.memories, caller_of(request, self._engine.settings).scope)
        if request.method == "POST":
            await read_json(request, dict)  # for the proxy's limits on a body
        unread: list[Message] = [{"type": "http.request", "body": await request.body()}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        await answer_over_http(server, scope, receive_again, send)
