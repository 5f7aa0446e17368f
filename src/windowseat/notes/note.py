from dataclasses import dataclass
from typing import Literal, NamedTuple

from windowseat.conversation import Role
from windowseat.statements import Statement

Kind = Literal["fact", "decision", "todo", "event"]

CHANGED = "files changed"  # a field
EVEN_ODDS = 6.0  # the score of a note that is as likely to matter as not. Scores are log-odds above or below it.


class Later(NamedTuple):
    """A later statement that is linked to a note, which is never shown without it."""

    text: str
    date: str = ""
    speaker: Role = "user"
    at: int | None = None  # its message's place, unless that is in another chat
    start: int = 0


@dataclass(frozen=True, slots=True)
class Note:
    """A line that stands in for a part of the turns that left the window."""

    kind: Kind
    text: str  # verbatim, but for a model's notes and the line that sums up a tool call
    speaker: Role
    sources: tuple[int, ...]  # places in the conversation
    score: float
    rule: bool = False
    answer: str = ""  # the user's reply to a proposal or a question
    field: str = ""  # for a lone identifier, the name that it went by
    date: str = ""  # on which it was said, where its meaning depends on that
    name: str = ""  # the speaker's, in a group of characters
    start: int = 0  # in its message
    later: tuple[Later, ...] = ()
    is_probably_changed: bool = False  # by one of those. It is then the first to go.


class Draft(NamedTuple):
    """A note that is yet to be ranked, with the statement that it shows."""

    note: Note
    statement: Statement
