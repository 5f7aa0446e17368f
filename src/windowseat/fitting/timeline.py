"""Chooses what memory puts into the prefix.

The choice only grows while it has room, so that one chat after another finds it in the server's cache. When it is
full, it is chosen anew, down to a mark that leaves room to grow again.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from zlib import crc32

from windowseat.evidence import Candidate, Quote, pack
from windowseat.fitting.quoting import dated_lines
from windowseat.tokens import Count

REFILLED = 0.9  # of the room


@dataclass(frozen=True)
class Timeline:
    """The choice that a new chat begins with, which the next choice builds on."""

    room: int = 0
    chosen: tuple[tuple[str, int], ...] = ()  # the key of each candidate's first quote
    newest: int = 0  # the highest number among the candidates, chosen or not
    checksum: int = 0  # of them all


def grown(candidates: Sequence[Candidate], room: int, count: Count, last: Timeline) -> Timeline:
    shown, chosen = set(last.chosen), list(candidates)
    if last.room == room and last.checksum == _checksum(c for c in candidates if c.number <= last.newest):
        chosen = [c for c in candidates if c.is_required or c.quotes[0].key in shown or c.number > last.newest]
    if len(within(chosen, room, count)) < len(chosen):
        chosen = within(candidates, int(room * REFILLED), count)
    newest = max((candidate.number for candidate in candidates), default=0)
    return Timeline(room, tuple(candidate.quotes[0].key for candidate in chosen), newest, _checksum(candidates))


def within(candidates: Sequence[Candidate], room: int, count: Count) -> list[Candidate]:
    """Pins come on top of the room."""

    def size(quotes: Sequence[Quote]) -> int:
        return size_of([quote for quote in quotes if quote.kind != "pin" or not quote.label], count)

    return pack(candidates, room, size)


def chosen_by(timeline: Timeline, candidates: Sequence[Candidate]) -> list[Candidate]:
    keys = set(timeline.chosen)
    return [candidate for candidate in candidates if candidate.quotes[0].key in keys]


def quotes_of(candidates: Sequence[Candidate]) -> tuple[Quote, ...]:
    quotes = {quote.key: quote for candidate in candidates for quote in candidate.whole}
    return tuple(sorted(quotes.values(), key=lambda quote: (quote.order, quote.key)))


def size_of(quotes: Sequence[Quote], count: Count) -> int:
    """Line by line, since each line's count is cached."""
    return sum(count(f"{line}\n") for line in dated_lines(quotes))


def _checksum(candidates: Iterable[Candidate]) -> int:
    return sum(crc32(candidate.quotes[0].id.encode()) for candidate in candidates)
