"""Runs one chat request for as long as its client stays on the line."""

import json
import typing
from collections.abc import AsyncIterator, Callable

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from windowseat.conversation import ChatRequest, Delta, End, Json
from windowseat.engine import Engine
from windowseat.errors import WindowseatError
from windowseat.memory import Caller
from windowseat.server.hangup import unless_hung_up

HEADERS = ("X-Windowseat-Tokens", "X-Windowseat-Report")


class Writer(typing.Protocol):
    media_type: str

    def whole(self, reply: Delta, end: End) -> Json: ...
    def part(self, part: Delta | End) -> str: ...
    def failure(self, error: WindowseatError) -> str: ...


class Protocol(typing.Protocol):
    """A module of `wire`."""

    @property
    def ReplyWriter(self) -> Callable[[ChatRequest], Writer]: ...
    def write_error(self, error: WindowseatError) -> Json: ...


def json_response(body: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """Escapes all but ASCII, since half an emoji from a JavaScript client has no UTF-8 form."""
    return Response(json.dumps(body), status, headers, "application/json")


class ChatResponse(Response):
    def __init__(self, engine: Engine, request: ChatRequest, caller: Caller, protocol: Protocol) -> None:
        self._engine, self._request, self._caller = engine, request, caller
        self._writer = protocol.ReplyWriter(request)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await unless_hung_up(receive, self._answer(scope, receive, send))

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._engine.chat(self._request, self._caller) as (report, parts):
            used = f"{report['tokens']['prompt']}/{report['window']}"
            headers = dict(zip(HEADERS, (used, report["id"]), strict=True))
            if self._request.stream:
                await self._stream(parts, headers, send)
                return
            *deltas, end = [part async for part in parts]
        assert isinstance(end, End)
        whole = self._writer.whole(Delta.joined([part for part in deltas if isinstance(part, Delta)]), end)
        await json_response(whole, headers=headers)(scope, receive, send)

    async def _stream(self, parts: AsyncIterator[Delta | End], headers: dict[str, str], send: Send) -> None:
        headers |= {"Content-Type": self._writer.media_type, "Cache-Control": "no-cache"}
        raw = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
        await send({"type": "http.response.start", "status": 200, "headers": raw})
        last = ""
        try:
            async for part in parts:
                await send({"type": "http.response.body", "body": self._writer.part(part).encode(), "more_body": True})
        except WindowseatError as error:
            last = self._writer.failure(error)
        await send({"type": "http.response.body", "body": last.encode()})
