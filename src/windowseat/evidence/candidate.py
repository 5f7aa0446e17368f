"""Quotes, the candidates that propose them, and the choice among those."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

BREVITY = 0.2  # how far a short candidate is preferred to a likelier one
MISSES = 50  # candidates in a row that were too large for what is left, after which no more are tried
UNDATED = "undated"  # in place of a date


@dataclass(frozen=True, slots=True)
class Quote:
    """A statement, word for word, with who said it and when."""

    id: str  # of its item, or else of its message
    message: str  # the id of its message, or of the item if it was entered directly
    start: int  # its span in that message
    stop: int
    speaker: str  # a role, or "document" for what was pasted
    text: str
    date: str
    order: tuple[float, int] = field(compare=False)  # of its message among all
    kind: str = "message"  # or that of its item
    label: str = ""  # for one that stands above the timeline: "pinned", "rule" or "said to you"
    name: str = ""  # the speaker's, where a chat has several people
    hour: str = ""  # given while the date alone would not tell its age
    joint: str = ""  # what stands between it and the message's next statement, or its end
    is_corrected: bool = False  # the owner has said that it no longer holds
    at: int | None = None  # its message's place in the chat at hand, if it has one
    score: float = field(default=0, compare=False)

    @property
    def key(self) -> tuple[str, int]:
        return self.message, self.start


@dataclass(frozen=True, slots=True)
class Candidate:
    """Quotes that a prompt may hold, and the chance that a reply needs them."""

    quotes: tuple[Quote, ...]
    value: float
    frame: tuple[Quote, ...] = ()
    later: tuple[Quote, ...] = ()  # the statements that are linked to them, with their frames, oldest first
    is_required: bool = False
    number: int = 0  # a later addition to the timeline has a higher one

    @property
    def whole(self) -> tuple[Quote, ...]:
        """All that comes with it. It is shown so, or not at all."""
        return (*self.quotes, *self.frame, *self.later)


def pack(candidates: Iterable[Candidate], room: int, size: Callable[[Sequence[Quote]], int]) -> list[Candidate]:
    """The candidates that are worth most for their length, best first, as far as `size` finds room for their quotes."""
    chosen, quotes, misses = list[Candidate](), dict[tuple[str, int], Quote](), 0
    sizes: dict[str, int] = {}  # by date, so that a candidate is weighed without writing all the others again
    by_date: dict[str, list[Quote]] = {}
    for candidate in sorted(candidates, key=lambda candidate: (not candidate.is_required, -_density(candidate))):
        new = {quote.key: quote for quote in candidate.whole if quote.key not in quotes}
        grown = {quote.date: list(by_date.get(quote.date, ())) for quote in new.values()}
        for quote in new.values():
            grown[quote.date].append(quote)
        new_sizes = sizes | {date: size(of_the_day) for date, of_the_day in grown.items()}
        if candidate.is_required or sum(new_sizes.values()) <= room:
            chosen.append(candidate)
            quotes |= new
            by_date |= grown
            sizes, misses = new_sizes, 0
        elif (misses := misses + 1) > MISSES:
            break
    return chosen


def in_runs(quotes: Iterable[Quote]) -> list[Quote]:
    """Oldest first, each once, and with the neighbours in one message joined into one quote."""
    distinct = {quote.key: quote for quote in reversed(list(quotes))}
    runs: list[Quote] = []
    for quote in sorted(distinct.values(), key=lambda quote: (quote.order, quote.key)):
        last = runs[-1] if runs else None
        if last and _goes_on(last, quote):
            text = last.text + (last.joint or " ") + quote.text
            runs[-1] = replace(last, text=text, stop=quote.stop, joint=quote.joint, score=max(last.score, quote.score))
        else:
            runs.append(quote)
    return runs


def _goes_on(last: Quote, quote: Quote) -> bool:
    if last.message != quote.message or not 0 <= quote.start - last.stop <= max(len(last.joint), 2):
        return False
    return all(getattr(last, name) == getattr(quote, name) for name in ("speaker", "name", "label", "is_corrected"))


def _density(candidate: Candidate) -> float:
    return float(candidate.value / sum(len(quote.text.encode()) + 20 for quote in candidate.whole) ** BREVITY)
