"""Links a chat's notes to the later statements that change or end them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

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
    by_user: bool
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
            yield Change(at, replace(framed(statement, frame), text=" ".join(part.text for part in parts)), by_user)


def with_later(drafts: Sequence[Draft], changes: Sequence[Change], reader: Reader) -> list[Note]:
    """The drafts' notes, each with what is linked to it, and to that in turn. Both are in the chat's order."""
    notes = [note for note, _ in drafts]
    later: dict[int, list[Change]] = {}
    for place, change, relation in _links(drafts, changes, reader):
        later.setdefault(place, []).append(change)
        if relation.changes >= LIKELY:
            notes[place] = replace(notes[place], is_probably_changed=True)
    following: dict[tuple[int, int], tuple[Later, ...]] = {}  # by a statement's message and start
    for place in sorted(later, reverse=True):
        note, statement = notes[place], drafts[place].statement
        assert statement
        chain = []
        for change in later[place]:
            start = change.statement.span.start
            said = Later(change.statement.text, "", "user" if change.by_user else "assistant", change.at, start)
            chain += [said, *following.get((change.at, start), ())]
        following[note.sources[0], statement.span.start] = tuple(dict.fromkeys(chain))
        notes[place] = replace(note, later=tuple(dict.fromkeys(chain)))
    return notes


def _links(
    drafts: Sequence[Draft], changes: Sequence[Change], reader: Reader
) -> Iterator[tuple[int, Change, Relation]]:
    from windowseat.statements.links import Neighbours, likeliest, subjects_of  # they need numpy

    earlier = {at: statement for at, (note, statement) in enumerate(drafts) if statement and note.kind != "event"}
    neighbours, waiting = Neighbours[int](), list(reversed(earlier))
    todos = {place for place in earlier if drafts[place].note.kind == "todo"}
    rivals: list[tuple[Change, list[int]]] = []
    for change in changes:
        while waiting and drafts[waiting[-1]].note.sources[-1] < change.at:
            place = waiting.pop()
            neighbours.add(place, subjects_of(earlier[place]), earlier[place].vector)
        is_wanted = (lambda _: True) if change.by_user else todos.__contains__
        rivals.append((change, neighbours.nearest(change.statement, is_wanted, COMPARED)))

    new = [
        (earlier[place], change) for change, near in rivals for place in near if earlier[place] not in change.relations
    ]
    for (old, change), relation in zip(
        new, reader.relations([(old, change.statement) for old, change in new]), strict=True
    ):
        change.relations[old] = relation._replace(repeats=0)
    for change, near in rivals:
        for place, relation in likeliest({place: change.relations[earlier[place]] for place in near}).items():
            yield place, change, relation
