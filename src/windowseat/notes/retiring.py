"""Finds the notes that a later statement takes back or finishes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from heapq import nlargest

from windowseat.notes.note import Candidate, Note
from windowseat.statements import Reader, Statement
from windowseat.statements.statement import LIKELY

MAY_RETRACT = 0.1
RIVALS, COMPARED = 100, 3  # the latest notes that a retraction may mean, and of those the most alike
SURE = {"todo": 0.35, "decision": 0.4, "fact": 0.6, "rule": 0.7}


@dataclass(frozen=True)
class Retraction:
    """A statement that may take back or finish something."""

    at: int
    statement: Statement
    by_user: bool
    odds: dict[Statement, float] = field(default_factory=dict)  # that it ends each, since its block is cached


def retractions_in(said: Sequence[Statement], at: int, by_user: bool) -> Iterator[Retraction]:
    """The assistant can only finish a todo."""
    for place, statement in enumerate(said):
        labels = statement.labels
        may_retract = max(labels.done, labels.reversal, labels.standing) >= MAY_RETRACT
        if (may_retract if by_user else labels.done >= LIKELY) and not statement.is_question:
            yield Retraction(at, statement, by_user)
            if place and by_user and labels.reversal >= LIKELY:  # "Teak is too dear. Scrap it."
                before = said[place - 1]
                joined = replace(
                    statement, text=f"{before.text} {statement.text}", terms=before.terms | statement.terms
                )
                yield Retraction(at, joined, by_user)


def retired_by(candidates: Sequence[Candidate], retractions: Sequence[Retraction], reader: Reader) -> set[Note]:
    """Each retraction retires the one earlier note that it most surely ends, if there is one. Both are in order."""
    retired: set[Note] = set()
    earlier: list[tuple[Note, Statement]] = []
    waiting = [(note, statement) for note, statement in reversed(candidates) if statement and note.kind != "event"]
    for retraction in retractions:
        while waiting and waiting[-1][0].sources[-1] < retraction.at:
            earlier.append(waiting.pop())
        new = retraction.statement
        rivals = [(note, old) for note, old in earlier[-RIVALS:] if retraction.by_user or note.kind == "todo"]
        alike = nlargest(COMPARED, reversed(rivals), key=lambda rival: _likeness(rival[1], new))
        retraction.odds.update(
            {old: reader.relation(old, new).replaces for _, old in alike if old not in retraction.odds}
        )
        odds = {note: retraction.odds[old] for note, old in alike}
        best = max(odds, key=odds.__getitem__, default=None)
        if best and odds[best] >= _needed(best, retraction):
            retired.add(best)
    return retired


def _needed(note: Note, retraction: Retraction) -> float:
    """A rule that is lost by mistake does real harm, and news of its subject is no lifting."""
    return SURE["rule" if note.rule else note.kind] + (0 if retraction.by_user else 0.2)


def _likeness(old: Statement, new: Statement) -> float:
    """What is done is likely a todo, and what is reversed a decision."""
    by_kind = old.labels.todo * new.labels.done + old.labels.decision * new.labels.reversal
    by_meaning = 0 if old.vector is None or new.vector is None else float(old.vector @ new.vector)
    return len(old.terms & new.terms) / 4 + by_meaning + by_kind / 2
