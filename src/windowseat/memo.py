"""A cache for functions of a text. It is bounded by size, not by count, and a hit costs one lookup."""

from collections.abc import Callable
from typing import Any, TypeVar

K = TypeVar("K")
V = TypeVar("V")

ROOM = 24_000_000  # about bytes; enough for a history of 20,000 messages
ENTRY = 150


class _Memo(dict[K, V]):
    """A function's results by argument, emptied when they outgrow their room."""

    def __init__(self, function: Callable[[K], V], weigh: Callable[[K], int]) -> None:
        self._function = function
        self._weigh = weigh
        self._used = 0

    def __missing__(self, key: K) -> V:
        value = self._function(key)
        weight = self._weigh(key) + ENTRY
        if weight < ROOM:
            if self._used + weight > ROOM:  # to keep an order of use would slow every hit
                self.clear()
                self._used = 0
            self[key] = value
            self._used += weight
        return value


def memoized(function: Callable[[K], V], weigh: Callable[[Any], int] = len) -> Callable[[K], V]:
    return _Memo(function, weigh).__getitem__
