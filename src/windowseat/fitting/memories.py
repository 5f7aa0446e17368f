"""What memory offers to one request, and how the model reads it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

from windowseat.conversation import Role
from windowseat.fitting.notes_block import quote
from windowseat.notes import NoteContext, NoteExtractor
from windowseat.statements import Reader
from windowseat.statements.split import RECALL_LEAD

MEMORY_HEAD, MEMORY_FOOT = "<memory>\nQuoted from what the user told you before:", "</memory>"
RECALL_HEAD, RECALL_FOOT = "<recalled>\nQuoted from earlier talk:", "</recalled>"
LABELS = {"pin": "pinned", "fact": "fact", "relationship": "said to you"}
LIGHT_EXTRACTOR = NoteExtractor(Reader())  # for fit(), which has no memory to keep one in


@dataclass(frozen=True)
class MemoryLine:
    """A pin, a fact or a line of the relationship."""

    id: str
    kind: str
    text: str
    date: str = ""  # given where the text's meaning depends on it
    before: str = ""  # what it replaced
    label: str = ""  # in place of its kind's
    answer: str = ""  # the user's reply to it
    speaker: str = ""  # where a chat has several people

    @property
    def line(self) -> str:
        date = f" (said {self.date})" if self.date else ""
        before = f' (before that: "{quote(self.before)}")' if self.before else ""
        answer = f' User: "{quote(self.answer)}"' if self.answer else ""
        speaker = f", {quote(self.speaker)}" if self.speaker else ""
        return f'- {self.label or LABELS[self.kind]}{speaker}: "{quote(self.text)}"{date}{before}{answer}'


@dataclass(frozen=True)
class Passage:
    """Statements of one message that recall found."""

    id: str  # of its message
    order: int
    speaker: Role
    text: str
    date: str
    at: int | None  # its place in this conversation, if it has one
    outdated: bool
    score: float = field(compare=False)
    name: str = ""  # the speaker's, where a chat has several people
    changed: bool = False  # a later passage seems to give a new value

    @cached_property
    def line(self) -> str:
        mark = " (no longer true)" if self.outdated else " (changed later)" * self.changed
        text = self.text.removeprefix(f"{self.name}: ") if self.name else self.text
        return f'{quote(self.name) or self.speaker}{mark}: "{quote(text)}"'


@dataclass(frozen=True)
class Memories:
    """What memory offers to one request."""

    lines: tuple[MemoryLine, ...] = ()  # the most important first
    passages: tuple[Passage, ...] = ()  # best first
    recall: float = 0.0  # the share of the recall budget that this chat keeps room for
    need: float | None = 0.0  # the share of that which this message needs; None for a message yet to come
    top_k: int = 0
    sticky: bool = False  # the model cannot rewind its cache, so recalled text stays for the epoch
    has_epochs: bool = False  # the plan is kept for the next turn, so a cut need not fall on a block's edge
    revision: object = None  # changes when something is corrected or forgotten
    extractor: NoteExtractor = LIGHT_EXTRACTOR
    for_notes: NoteContext = field(default_factory=NoteContext)


def memory_block(lines: Sequence[MemoryLine]) -> str:
    in_order = sorted(lines, key=lambda entry: (list(LABELS).index(entry.kind), entry.id))
    return "\n".join([MEMORY_HEAD, *(entry.line for entry in in_order), MEMORY_FOOT]) if lines else ""


def recall_lines(passages: Sequence[Passage], with_lead: bool) -> list[str]:
    lines = []
    for date, group in groupby(_as_read(passages), key=lambda passage: passage.date):
        lines += [f"On {date}:", *(passage.line for passage in group)]
    lines = [RECALL_HEAD, *lines, f"{RECALL_FOOT}\n", *[RECALL_LEAD] * with_lead]
    return [f"{line}\n" for line in lines] if passages else []


def _as_read(best_first: Sequence[Passage]) -> list[Passage]:
    """Small models go by what is nearest the question. But a new value comes before the one that it replaced.

    Neighbours stay together, and so do the passages of one day.
    """
    ranks = {passage.order: rank for rank, passage in enumerate(best_first)}
    days = {passage.date: ranks[passage.order] for passage in reversed(best_first)}
    in_order = enumerate(sorted(best_first, key=lambda passage: passage.order))
    runs = [[passage for _, passage in run] for _, run in groupby(in_order, lambda entry: entry[1].order - entry[0])]
    runs.sort(key=lambda run: (days[run[0].date], min(ranks[passage.order] for passage in run)))
    has_change = any(passage.outdated or passage.changed for passage in best_first)
    return [passage for run in (runs if has_change else reversed(runs)) for passage in run]
