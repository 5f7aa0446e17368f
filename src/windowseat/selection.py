"""The one choice under a budget. Notes, facts, recall, tools and shortened texts each bring their values and costs."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")

MISSES = 50  # candidates in a row that were too large for what is left, after which no more are tried


def select(
    candidates: Iterable[T],
    budget: int,
    *,
    value: Callable[[T], float],
    cost: Callable[[T, Sequence[T]], float],
    size: Callable[[Sequence[T]], int] | None = None,
    required: Callable[[T], bool] = lambda _: False,
) -> list[T]:
    """The most valuable candidates that fit `budget`, best first. Of equals, the earlier wins.

    `cost` is what a candidate adds to those chosen so far. Where that is only a lower bound, `size` measures a whole
    choice, and the last ones leave until it fits. What is `required` comes first, whatever it costs.
    """
    chosen: list[T] = []
    left, misses = float(budget), 0
    for candidate in sorted(candidates, key=lambda candidate: (not required(candidate), -value(candidate))):
        if (price := cost(candidate, chosen)) <= left or required(candidate):
            chosen.append(candidate)
            left, misses = left - price, 0
        elif (misses := misses + 1) > MISSES:
            break
    if size is None or size(chosen) <= budget:
        return chosen
    too_many = bisect_left(range(len(chosen)), True, key=lambda amount: size(chosen[:amount]) > budget)
    return chosen[: max(too_many - 1, sum(map(required, chosen)))]
