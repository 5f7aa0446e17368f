"""Reads a history block by block, retires what was taken back, and ranks the rest."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from threading import Lock

from cachetools import LRUCache, cached

from windowseat.conversation import Message
from windowseat.language import has, terms, without
from windowseat.memory.note import Note
from windowseat.memory.speech import asks, assistants_notes, said, users_notes
from windowseat.memory.steps import UNNAMED, handles, step_note

BLOCK = 16  # messages
WORTH_KEEPING = 3.0
SURE_RULE = 6.0  # below this, a "never" is as likely to be small talk
HANDLE = 3.0  # an identifier costs a fraction of a sentence
INSTRUCTION = 100.0  # the caller's own system messages outrank anything
RIVALS = 50  # the latest notes on a term that a retraction is compared with


@dataclass(frozen=True)
class Notebook:
    notes: tuple[Note, ...] = ()  # best first
    retired: tuple[Note, ...] = ()


@dataclass(frozen=True)
class Retraction:
    at: int
    about: frozenset[str]
    finishes: bool  # a todo is done, as against anything being taken back


@dataclass(frozen=True)
class Reading:
    notes: list[tuple[Note, set[str]]]
    retractions: list[Retraction]
    frequency: Counter[str]


def take_notes(messages: Sequence[Message], cut: int, with_tools: bool) -> Notebook:
    """Notes on the messages before `cut`. The one at `cut` is read too, as it may accept a proposal."""
    blocks = ((start, min(start + BLOCK, cut)) for start in range(0, cut, BLOCK))
    readings = [_read(messages[start : end + 1], start, end - start, with_tools) for start, end in blocks]
    frequency: Counter[str] = Counter()
    for reading in readings:
        frequency.update(reading.frequency)
    rarity = {term: 1 - math.log(count) / math.log(cut + 8) for term, count in frequency.items()}

    scored = [(_rescored(note, words, rarity, cut), words) for reading in readings for note, words in reading.notes]
    worthy = [(note, words) for note, words in scored if note.score >= WORTH_KEEPING or note.field]
    retractions = [retraction for reading in readings for retraction in reading.retractions]
    retired = _retired(worthy, retractions, rarity)
    standing = [*(note for note, _ in worthy if note not in retired), *_instructions(messages[:cut])]
    ranked = _best_first(_varied(_best_first(_merged(standing))))
    return Notebook(tuple(ranked), tuple(sorted(retired, key=lambda note: (note.sources, note.text))))


def _block_key(block: Sequence[Message], start: int, length: int, with_tools: bool) -> object:
    return hashlib.sha256(b"".join([message.digest for message in block])).digest(), start, length, with_tools


@cached(LRUCache(4096), key=_block_key, lock=Lock())
def _read(block: Sequence[Message], start: int, length: int, with_tools: bool) -> Reading:
    lines = [[] if message.role == "tool" else said(message) for message in block] + [[]]
    notes: list[Note] = []
    reading = Reading([], [], Counter())
    for place, message in enumerate(block[:length]):
        at, own, reply = start + place, lines[place], lines[place + 1]
        reading.frequency.update(terms(" ".join(own)))
        if message.role == "user":
            notes += users_notes(own, at, reply)
            reading.retractions.extend(_retractions(own, at))
        elif message.role == "assistant":
            notes += assistants_notes(own, at, reply)
        else:
            notes += step_note(message, at)
        if with_tools:
            notes += handles(message, at)
    reading.notes.extend((note, set() if note.speaker == "tool" else terms(note.text)) for note in notes)
    return reading


def _retractions(lines: list[str], at: int) -> Iterator[Retraction]:
    for place, line in enumerate(lines):
        if asks(line):
            continue
        if has("reversal", line):  # "X ran out of memory. Scrap it."
            about = terms(without("reversal", line)).union(*map(terms, lines[max(place - 1, 0) : place]))
            yield Retraction(at, frozenset(about), finishes=False)
        settled = " ".join(clause for clause in line.split(",") if not (has("todo", clause) or has("unmet", clause)))
        if has("done", settled):
            yield Retraction(at, frozenset(terms(settled)), finishes=True)


def _rescored(note: Note, words: set[str], rarity: dict[str, float], cut: int) -> Note:
    """Rare words set an agreement apart from talk that goes round and round. Of equals, the later wins."""
    rarest = sorted((rarity.get(word, 1.0) ** 2 for word in words), reverse=True)[:5]
    recency = note.sources[0] / cut * (1 if note.speaker == "tool" else 0.1)
    return replace(note, score=note.score + sum(rarest) / 2 + recency)


def _retired(notes: list[tuple[Note, set[str]]], retractions: list[Retraction], rarity: dict[str, float]) -> set[Note]:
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
            for note, _ in mentions[word][-RIVALS:]:
                if note not in retired and _can_retire(retraction, note):
                    evidence[note] += rarity.get(word, 1.0)
        clear = [note for note, weight in evidence.items() if weight >= _needed(note)]
        if clear:
            retired.add(max(clear, key=lambda note: (evidence[note] + note.binds / 2, note.sources)))
    return retired


def _can_retire(retraction: Retraction, note: Note) -> bool:
    return note.kind == "todo" if retraction.finishes else note.speaker == "user" or note.binds


def _needed(note: Note) -> float:
    """One rare word in common is enough, but a rule lost by mistake does real harm."""
    return 1.5 if note.rule else 0.6 if note.binds else 1.3


def _best_first(notes: Iterable[Note]) -> list[Note]:
    return sorted(notes, key=lambda note: (not (note.rule and note.score >= SURE_RULE), -note.score))


def _varied(ranked: list[Note]) -> Iterator[Note]:
    """The tenth flight number is worth less than the first card number."""
    taken: Counter[str] = Counter()
    for note in ranked:
        taken[note.field] += 1
        yield replace(note, score=note.score + HANDLE - math.log(taken[note.field]) / 2) if note.field else note


def _instructions(messages: Sequence[Message]) -> Iterator[Note]:
    for at, message in enumerate(messages):
        for aside in filter(str.strip, message.asides):
            yield Note("fact", aside, "system", (at,), INSTRUCTION + at, rule=True)


def _merged(notes: list[Note]) -> list[Note]:
    """What was said twice is one note. An identifier gains by each mention."""
    by_text: dict[tuple[str, str], Note] = {}
    for note in notes:
        if earlier := by_text.get((note.text, note.answer)):
            score = max(note.score, earlier.score) + (0.25 if note.field and len(earlier.sources) < 4 else 0)
            field = note.field if earlier.field == UNNAMED else earlier.field
            note = replace(earlier, score=score, field=field, sources=earlier.sources[:3] + note.sources)
        by_text[note.text, note.answer] = note
    return list(by_text.values())
