"""The one choice under a budget.

Whatever may be in a prompt is a `Candidate`: a turn, a note, a tool, a stretch of a file, or room for the reply.
Something that can be shown in several sizes is proposed once for each, the smaller with the higher value. `pack`
takes candidates by priority, and within a priority by value. What several of them need is paid for once.
"""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Generic, TypeVar

from windowseat.cancellation import checkpoint

Source = TypeVar("Source", bound=Hashable, covariant=True)
Sizes = dict[Hashable, int]  # tokens, by source


class Priority(IntEnum):
    """A class of candidates. Each gives way entirely before the one above it does."""

    REQUIRED = auto()  # the system prompt, pins, the latest message, and the tools that it calls for
    RULE = auto()  # what the user said must always or never be done
    REPLY = auto()  # room for the reply, and a glimpse of what it replies to
    TOOL = auto()  # the other tools, in brief
    BINDING = auto()  # the likeliest notes, identifiers, the timeline, and an agent's task and plan
    NEWEST = auto()  # the last reply or results in full, and the full system prompt
    NOTE = auto()  # the other notes on what was said
    USEFUL = auto()  # all else, by the chance that a reply needs it


@dataclass(frozen=True, slots=True)
class Candidate(Generic[Source]):
    """One source in one size, with the least sizes of the sources that it cannot be shown without."""

    source: Source
    tokens: int
    value: float = 0
    priority: Priority = Priority.USEFUL
    needs: Mapping[Hashable, int] = field(default_factory=dict)

    @property
    def sizes(self) -> Sizes:
        return {**self.needs, self.source: self.tokens}


def pack(
    candidates: Iterable[Candidate[Source]],
    room: int,
    price: float = 0,
    size: Callable[[Sequence[Source]], int] | None = None,
) -> list[Candidate[Source]]:
    """The best candidates that fit `room`, best first. Of equals the earlier wins, and a required one always does.

    A useful one must be worth the `price` of each token that it adds.
    Where their tokens are only a lower bound, `size` measures a whole choice, and the last ones leave until it fits.
    """
    chosen: list[Candidate[Source]] = []
    paid, left = Sizes(), room
    for candidate in sorted(candidates, key=lambda candidate: (candidate.priority, -candidate.value)):
        checkpoint()
        growth = {source: tokens for source, tokens in candidate.sizes.items() if tokens > paid.get(source, 0)}
        cost = sum(tokens - paid.get(source, 0) for source, tokens in growth.items())
        is_worth_it = candidate.priority < Priority.USEFUL or not price or candidate.value >= price * cost
        if (is_worth_it and cost <= max(left, 0)) or candidate.priority is Priority.REQUIRED:
            chosen.append(candidate)
            paid |= growth
            left -= cost
    sources = [candidate.source for candidate in chosen]
    if size is None or size(sources) <= room:
        return chosen
    too_many = bisect_left(range(len(chosen)), True, key=lambda amount: size(sources[:amount]) > room)
    required = sum(candidate.priority is Priority.REQUIRED for candidate in chosen)
    return chosen[: max(too_many - 1, required)]


def sizes_of(chosen: Iterable[Candidate[Hashable]]) -> Sizes:
    """The largest size in which each source was chosen or is needed."""
    sizes = Sizes()
    for candidate in chosen:
        for source, tokens in candidate.sizes.items():
            sizes[source] = max(tokens, sizes.get(source, 0))
    return sizes


def total(chosen: Iterable[Candidate[Hashable]]) -> int:
    return sum(sizes_of(chosen).values())


def gradually(least: int, most: int) -> list[int]:
    """Sizes for something that can be cut to any length, each about a fifth larger than the last."""
    sizes = [most]
    while sizes[-1] > least:
        sizes.append(max(sizes[-1] * 5 // 6, least))
    return sizes[::-1]
