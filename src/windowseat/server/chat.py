"""Sends a model's reply for as long as its client stays on the line."""

import json
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from windowseat.backends.upstream import Parts
from windowseat.conversation import ChatRequest, Delta, End, Json
from windowseat.engine import Engine
from windowseat.engine.completions import prepare
from windowseat.errors import WindowseatError, for_caller
from windowseat.memory import Caller
from windowseat.server.hangup import unless_hung_up

TOKENS = "X-Windowseat-Tokens"
REPORT = "X-Windowseat-Report"
HEADERS = TOKENS, REPORT


class ReplyWriter(Protocol):
    """Writes one reply in its caller's protocol."""

    media_type: str

    def whole(self, reply: Delta, end: End) -> Json: ...
    def opening(self, prompt_tokens: int) -> str: ...
    def part(self, part: Delta | End) -> str: ...
    def failure(self, error: WindowseatError) -> str: ...


@dataclass(frozen=True)
class Answer:
    """A reply that the server has begun, with the figures for its headers."""

    prompt_tokens: int
    window: int
    parts: Parts
    report: str

    @property
    def headers(self) -> dict[str, str]:
        return {TOKENS: f"{self.prompt_tokens}/{self.window}", REPORT: self.report}


@asynccontextmanager
async def chat(
    engine: Engine, request: ChatRequest, caller: Caller, is_completion: bool = False
) -> AsyncIterator[Answer]:
    with engine.traces.following(request, caller, is_completion) as trace:
        if is_completion:
            request = await prepare(engine, request, caller)
        async with engine.chat(request, caller, trace) as (report, parts):
            yield Answer(report["tokens"]["prompt"], report["window"], engine.traces.until_end(trace, parts), trace.id)


completion = partial(chat, is_completion=True)


def json_response(body: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """Escapes all but ASCII, since half an emoji from a JavaScript client has no UTF-8 form."""
    return Response(json.dumps(body), status, headers, "application/json")


class ReplyResponse(Response):
    """The HTTP response that carries a reply, streamed or whole."""

    def __init__(self, answering: AbstractAsyncContextManager[Answer], writer: ReplyWriter, streamed: bool) -> None:
        self._answering = answering
        self._writer = writer
        self._streamed = streamed

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await unless_hung_up(receive, self._answer(scope, receive, send))

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._answering as answer:
            if self._streamed:
                await self._stream(answer, send)
                return
            *deltas, end = [part async for part in answer.parts]
            assert isinstance(end, End)
            whole = self._writer.whole(Delta.joined([part for part in deltas if isinstance(part, Delta)]), end)
            await json_response(whole, headers=answer.headers)(scope, receive, send)

    async def _stream(self, answer: Answer, send: Send) -> None:
        async def write(text: str) -> None:
            await send({"type": "http.response.body", "body": text.encode(), "more_body": True})

        headers = answer.headers | {"Content-Type": self._writer.media_type, "Cache-Control": "no-cache"}
        raw = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
        await send({"type": "http.response.start", "status": 200, "headers": raw})
        try:
            await write(self._writer.opening(answer.prompt_tokens))
            async for part in answer.parts:
                await write(self._writer.part(part))
        except Exception as error:
            await write(self._writer.failure(for_caller(error)))
        await send({"type": "http.response.body"})
