"""What memory hands to fitting."""

from collections.abc import Callable
from dataclasses import dataclass, field

from windowseat.evidence.quotes import Evidence, Quote
from windowseat.notes import NoteContext, NoteExtractor
from windowseat.statements import Reader

LIGHT_EXTRACTOR = NoteExtractor(Reader())  # for fit(), which has no memory to keep one in


@dataclass(frozen=True)
class Today:
    """The day of a request, in the words of a prompt. Fitting reads no clock."""

    weekday: str
    date: str
    yesterday: str  # its date, which small models cannot work out


@dataclass(frozen=True)
class Memories:
    """All that memory has for one request."""

    timeline: tuple[Evidence, ...] = ()  # for the prefix: pins, instructions, and what the user told of their life
    found: tuple[Evidence, ...] | None = ()  # for this message, best first. None for a message that is yet to come.
    notices: tuple[str, ...] = ()  # what the model must be told of memory itself, such as that it was out of reach
    today: Today | None = None
    is_of_this_chat: Callable[[Quote], bool] = lambda _: False
    recall_share: float = 0.0  # the share of the budget for recall that this chat may use
    chance: float = 1  # that this message needs recall at all
    top_k: int = 0
    has_epochs: bool = False  # the plan is kept for the next turn. Otherwise the last compaction is replayed.
    revision: object = None  # changes when something is corrected or forgotten. None while memory is out of reach.
    extractor: NoteExtractor = LIGHT_EXTRACTOR
    for_notes: NoteContext = field(default_factory=NoteContext)
