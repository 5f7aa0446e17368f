"""Refuses what is too large or too much, before it can cost memory or time."""

import asyncio
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import Any, TypeVar

from starlette.requests import Request
from starlette.types import Message, Receive

from windowseat.conversation import Json
from windowseat.errors import Refused
from windowseat.settings import Settings
from windowseat.wire.fields import read_body

T = TypeVar("T")

NESTING = {dict, list}
BODIES_HELD = 4  # of the largest size, in RAM at once
SMALL_BODY = 2**20  # bytes. A larger one is read on a thread, so that other streams go on.


class RequestLimiter:
    """Counts the requests in progress, and the bytes of their bodies."""

    def __init__(self, settings: Settings) -> None:
        self._most = settings.max_waiting
        self._largest = settings.max_body_mb * 2**20
        self.requests = self._bytes = 0

    @contextmanager
    def admitted(self, request: Request, is_upload: bool) -> Iterator[Receive]:
        """Gives the request's `receive`, which now stops at the limit. An upload passes through, so it has none."""
        received = 0

        async def receive() -> Message:
            nonlocal received
            message = await request.receive()
            size = len(message.get("body", b""))
            received += size
            self._bytes += size
            self._check_size(received)
            if size and received > SMALL_BODY and self._bytes > BODIES_HELD * self._largest:
                raise _busy("Too many large requests are in progress")
            return message

        if self.requests >= self._most:
            raise _busy(f"{self._most} requests are in progress or waiting, which is the setting max_waiting")
        if not is_upload:
            self._check_size(int(request.headers.get("content-length", 0)))
        self.requests += 1
        try:
            yield request.receive if is_upload else receive
        finally:
            self.requests -= 1
            self._bytes -= received

    def _check_size(self, size: int) -> None:
        if size > self._largest:
            raise _too_large(f"The request is larger than {self._largest // 2**20} MB", "max_body_mb")


async def read_json(request: Request, then: Callable[[Json], T]) -> T:
    def read() -> T:
        return then(_within_limits(raw, request.app.state.settings))

    raw = await request.body()
    return read() if len(raw) <= SMALL_BODY else await asyncio.to_thread(read)


def _within_limits(raw: bytes, settings: Settings) -> Json:
    if _has_more_values(raw, settings.max_json_values):
        raise _too_large(f"The request holds more than {settings.max_json_values:,} JSON values", "max_json_values")
    body = read_body(raw)
    lists = {"messages": "max_request_messages", "input": "max_request_messages", "tools": "max_tools"}
    for field, setting in lists.items():
        if isinstance(body.get(field), list) and len(body[field]) > (most := getattr(settings, setting)):
            raise _too_large(f"`{field}` has more than {most:,} entries", setting)
    level: list[Any] = [body]
    for _ in range(settings.max_nesting):
        children = gc.get_referents(*level)  # the items and values of them all, in one quick call
        if NESTING.isdisjoint(map(type, children)):
            return body
        level = [child for child in children if type(child) in NESTING]
    raise _too_large(f"The request is nested more than {settings.max_nesting} levels deep", "max_nesting")


def _has_more_values(raw: bytes, most: int) -> bool:
    """Told without parsing, which for millions of tiny values would take gigabytes and hold up every thread."""
    if len(raw) <= most or not _has_more_marks(raw, most):
        return False
    pieces = raw.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * most)  # a value and its key have four
    return len(pieces) > 4 * most or _has_more_marks(b"".join(pieces[::2]), most)


def _has_more_marks(text: bytes, most: int) -> bool:
    return any(count > most for count in accumulate(map(text.count, b",[{")))


def _too_large(cause: str, setting: str) -> Refused:
    return Refused(f"{cause}. Send less, or raise the setting {setting}.", 413, "request_too_large")


def _busy(cause: str) -> Refused:
    refusal = Refused(f"{cause}. Try again shortly.", 429, "too_many_requests")
    refusal.retry_after = "1"
    return refusal
