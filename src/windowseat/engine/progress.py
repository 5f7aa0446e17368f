"""How far the request at hand has come. The engine tells it, and unless a door is watching, nobody listens."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from windowseat.engine.fitted import PendingReply

Work = Literal["recall", "fitting"]


@dataclass
class Progress:
    """Until a prompt is sent, the time that is not our own work goes into waiting for the model."""

    arrived: float = field(default_factory=time.monotonic)
    work: Work | None = None  # what is being done now
    seconds: dict[Work, float] = field(default_factory=lambda: {"recall": 0.0, "fitting": 0.0})
    sent: float | None = None
    pending: "PendingReply | None" = None
    is_over: bool = False  # background work inherits the context, and must not count


watched: ContextVar[Progress | None] = ContextVar("watched", default=None)


@contextmanager
def timed(work: Work) -> Iterator[None]:
    progress, began = _current(), time.monotonic()
    progress.work = work
    try:
        yield
    finally:
        progress.work = None
        progress.seconds[work] += time.monotonic() - began


def sending(pending: "PendingReply | None" = None) -> None:
    """Told again once the server has accepted the prompt, which may have been refitted."""
    progress = _current()
    progress.sent, progress.pending = progress.sent or time.monotonic(), pending


def _current() -> Progress:
    progress = watched.get()
    return progress if progress and not progress.is_over else Progress()
