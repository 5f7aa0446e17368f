"""Lets a thread's work end once nobody waits for it.

A thread cannot be cancelled from outside, and one that goes on takes half the interpreter from the next request.
"""

from collections.abc import Callable
from contextvars import ContextVar
from threading import Event
from typing import TypeVar

T = TypeVar("T")

_cancelled: ContextVar[Event | None] = ContextVar("cancelled", default=None)


class Cancelled(BaseException):
    """The end of cancelled work. It is no `Exception`, so that it is not taken for a bug."""


def run_until(cancelled: Event, work: Callable[[], T]) -> T:
    """Runs `work`, which ends at its next `checkpoint` once the event is set."""
    token = _cancelled.set(cancelled)
    try:
        return work()
    finally:
        _cancelled.reset(token)


def checkpoint() -> None:
    """A place in a long loop where cancelled work ends."""
    cancelled = _cancelled.get()
    if cancelled and cancelled.is_set():
        raise Cancelled
