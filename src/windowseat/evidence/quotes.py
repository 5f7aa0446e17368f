"""Quotes, and the evidence that they make up."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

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
    # Why it was chosen, for the report
    value: float = field(default=0, compare=False)  # of the evidence that brought it
    came_as: str = field(default="", compare=False)  # "frame" or "later", unless it was chosen for itself

    @property
    def key(self) -> tuple[str, int]:
        return self.message, self.start


@dataclass(frozen=True, slots=True, eq=False)
class Evidence:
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


def explained(chosen: Iterable[Evidence]) -> list[Quote]:
    """All their quotes, each with its best reason to be there. To be chosen for itself is better than any other."""
    chosen = list(chosen)
    rising = sorted(chosen, key=lambda evidence: evidence.value)
    reasons = {quote.key: ("frame", evidence.value) for evidence in rising for quote in evidence.frame}
    reasons |= {quote.key: ("later", evidence.value) for evidence in rising for quote in evidence.later}
    reasons |= {quote.key: ("", evidence.value) for evidence in rising for quote in evidence.quotes}
    quotes = (quote for evidence in chosen for quote in evidence.whole)
    return [replace(quote, came_as=reasons[quote.key][0], value=reasons[quote.key][1]) for quote in quotes]


def in_runs(quotes: Iterable[Quote]) -> list[Quote]:
    """Oldest first, each once, and with the neighbours in one message joined into one quote."""
    distinct = {quote.key: quote for quote in reversed(list(quotes))}
    runs: list[Quote] = []
    for quote in sorted(distinct.values(), key=lambda quote: (quote.order, quote.key)):
        last = runs[-1] if runs else None
        if last and _goes_on(last, quote):
            text = last.text + (last.joint or " ") + quote.text
            score, came_as = max(last.score, quote.score), last.came_as and quote.came_as
            runs[-1] = replace(last, text=text, stop=quote.stop, joint=quote.joint, score=score, came_as=came_as)
        else:
            runs.append(quote)
    return runs


def _goes_on(last: Quote, quote: Quote) -> bool:
    if last.message != quote.message or not 0 <= quote.start - last.stop <= max(len(last.joint), 2):
        return False
    return all(getattr(last, name) == getattr(quote, name) for name in ("speaker", "name", "label", "is_corrected"))
