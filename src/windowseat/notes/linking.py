"""Links a chat's notes to the later statements that change or end them."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from windowseat.cancellation import checkpoint
from windowseat.notes.note import Draft, Later, Note
from windowseat.statements import Reader, Statement
from windowseat.statements.frames import FramePart, frame_of, framed
from windowseat.statements.reader import Relation
from windowseat.statements.statement import LIKELY

MAY_CHANGE = 0.15
COMPARED = 4  # notes, with each change. A chat has far fewer on one subject than a life has.


@dataclass(frozen=True)
class Change:
    """A statement that may change or end an earlier one."""

    at: int
    statement: Statement  # with its frame
    shown: Later
    relations: dict[Statement, Relation] = field(default_factory=dict)  # to earlier ones, since its block is cached


def changes_in(said: Sequence[Statement], at: int, by_user: bool) -> Iterator[Change]:
    """The assistant can only finish a todo."""
    for place, statement in enumerate(said):
        labels = statement.labels
        may_change = max(labels.done, labels.reversal, labels.standing) >= MAY_CHANGE
        if (may_change if by_user else labels.done >= LIKELY) and not statement.is_question:
            frame = frame_of(place, said, lambda _: ())
            if not frame and place and labels.reversal >= LIKELY:  # what it reverses is often named just before
                frame = [FramePart(None, said[place - 1])]
            parts = sorted([statement, *(part.statement for part in frame)], key=lambda part: part.span)
            text = " ".join(part.text for part in parts)
            shown = Later(text, "", "user" if by_user else "assistant", at, statement.span.start)
            yield Change(at, replace(framed(statement, frame), text=text), shown)


def with_later(drafts: Sequence[Draft], changes: Sequence[Change], reader: Reader) -> list[Note]:
    """The drafts' notes, each with what is linked to it, and to that in turn. Both are in the chat's order."""
    links = _links(drafts, changes, reader)
    notes = [draft.note for draft in drafts]
    following: dict[tuple[int | None, int], tuple[Later, ...]] = {}  # by a statement's message and start
    for place in sorted(links, reverse=True):
        chain = (said for later in links[place] for said in (later, *following.get((later.at, later.start), ())))
        is_changed = any(relation.changes >= LIKELY for relation in links[place].values())
        note = replace(notes[place], later=tuple(dict.fromkeys(chain)), is_probably_changed=is_changed)
        following[note.sources[0], note.start] = note.later
        notes[place] = note
    return notes


def _links(drafts: Sequence[Draft], changes: Sequence[Change], reader: Reader) -> dict[int, dict[Later, Relation]]:
    """By a draft's place, what is linked to it."""
    from windowseat.statements.links import likeliest  # it needs numpy

    rivals = list(_rivals(drafts, changes))
    new = [(old, change) for change, near in rivals for old in near.values() if old not in change.relations]
    relations = reader.relations([(old, change.statement) for old, change in new])
    for (old, change), relation in zip(new, relations, strict=True):
        change.relations[old] = relation._replace(repeats=0)
    links: dict[int, dict[Later, Relation]] = {}
    for change, near in rivals:
        for place, relation in likeliest({place: change.relations[old] for place, old in near.items()}).items():
            links.setdefault(place, {})[change.shown] = relation
    return links


def _rivals(drafts: Sequence[Draft], changes: Sequence[Change]) -> Iterator[tuple[Change, dict[int, Statement]]]:
    """Each change, with the earlier statements that are most like it, by their drafts' places."""
    from windowseat.statements.links import Neighbours, subjects_of

    neighbours = Neighbours[int]()
    waiting = deque(place for place, draft in enumerate(drafts) if draft.note.kind != "event")
    todos = {place for place in waiting if drafts[place].note.kind == "todo"}
    for change in changes:
        checkpoint()
        while waiting and drafts[waiting[0]].note.sources[-1] < change.at:
            place = waiting.popleft()
            neighbours.add(place, subjects_of(drafts[place].statement), drafts[place].statement.vector)
        is_wanted = (lambda _: True) if change.shown.speaker == "user" else todos.__contains__
        near = neighbours.nearest(change.statement, is_wanted, COMPARED)
        yield change, {place: drafts[place].statement for place in near}
