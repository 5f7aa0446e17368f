"""Finds the notes that a later message takes back or finishes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from windowseat.language import has, terms, without
from windowseat.notes.note import Note
from windowseat.notes.speech import asks

RIVALS = 50  # the latest notes on a term that a retraction is compared with


@dataclass(frozen=True)
class Retraction:
    at: int
    about: frozenset[str]
    how: Literal["reversal", "done", "lifting"]
    needs: float = 0.6  # in rarity: one rare word in common


def retractions_in(lines: list[str], at: int, by_user: bool) -> Iterator[Retraction]:
    """The assistant can only finish a todo, and must name it more fully."""
    for place, line in enumerate(lines):
        if asks(line):
            continue
        if by_user and has("reversal", line):  # "X ran out of memory. Scrap it."
            about = terms(without("reversal", line)).union(*map(terms, lines[max(place - 1, 0) : place]))
            yield Retraction(at, frozenset(about), "reversal")
        if by_user and has("lifting", line):
            yield Retraction(at, frozenset(terms(without("reversal", without("lifting", line)))), "lifting")
        if has("done", line):
            settled = " ".join(part for part in line.split(",") if not (has("todo", part) or has("unmet", part)))
            if has("done", settled):
                yield Retraction(at, frozenset(terms(settled)), "done", 0.6 if by_user else 2.0)


def retired_by(
    notes: list[tuple[Note, set[str]]], retractions: list[Retraction], rarity: dict[str, float]
) -> set[Note]:
    """Each retraction retires the one earlier note that it most clearly names, if there is one."""
    retired: set[Note] = set()
    mentions: defaultdict[str, list[tuple[Note, set[str]]]] = defaultdict(list)
    waiting = notes[::-1]
    for retraction in retractions:
        while waiting and waiting[-1][0].sources[-1] < retraction.at:
            entry = waiting.pop()
            for word in entry[1]:
                mentions[word].append(entry)
        evidence: defaultdict[Note, float] = defaultdict(float)
        for word in sorted(retraction.about):
            for note, words in mentions[word][-RIVALS:]:
                if note not in retired and _can_retire(retraction, note, words):
                    evidence[note] += rarity.get(word, 1.0)
        clear = [note for note, weight in evidence.items() if weight >= retraction.needs + 0.7 * (not note.binds)]
        if clear:
            retired.add(max(clear, key=lambda note: (evidence[note] + note.binds / 2, note.sources)))
    return retired


def _can_retire(retraction: Retraction, note: Note, words: set[str]) -> bool:
    """A rule lost by mistake does real harm, so it goes only when a sentence is about nothing else."""
    if retraction.how == "lifting":
        return note.rule and retraction.about <= words
    if retraction.how == "done":
        return note.kind == "todo"
    return not note.rule and (note.speaker == "user" or note.binds)
