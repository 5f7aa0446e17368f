"""Reads a history block by block, retires what was taken back, and ranks the rest."""

import hashlib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from threading import Lock

from cachetools import TTLCache

from windowseat.conversation import Message
from windowseat.language import terms
from windowseat.notes.note import Note
from windowseat.notes.retiring import Retraction, retired_by, retractions_in
from windowseat.notes.speech import assistants_notes, said, users_notes
from windowseat.notes.steps import UNNAMED, handles, step_note

BLOCK = 16  # messages
CACHE_SECONDS = 24 * 3600
WORTH_KEEPING = 3.0
SURE_RULE = 6.0  # below this, a "never" is as likely to be small talk
HANDLE = 3.0  # an identifier costs a fraction of a sentence
INSTRUCTIONS = 3
DIGITS = re.compile(r"[0-9]+")


@dataclass(frozen=True)
class Notebook:
    notes: tuple[Note, ...] = ()  # best first
    retired: tuple[Note, ...] = ()


@dataclass(frozen=True)
class Reading:
    notes: list[tuple[Note, set[str]]]
    retractions: list[Retraction]
    frequency: Counter[str]


@dataclass(frozen=True)
class Known:
    """What a user's memory adds to the notes, and takes from them."""

    written: tuple[Note, ...] = ()  # by a model
    forgotten: frozenset[bytes] = frozenset()  # digests of messages
    outdated: tuple[str, ...] = ()  # facts that no longer hold


class Notetaker:
    """Caches its reading of each block by the block's SHA-256, for a day since its last use."""

    def __init__(self, clock: Callable[[], float] = lambda: 0) -> None:
        self._readings: TTLCache[object, Reading] = TTLCache(4096, CACHE_SECONDS, clock)
        self._lock = Lock()

    def take(self, messages: Sequence[Message], cut: int, with_tools: bool, known: Known) -> Notebook:
        """Notes on the messages before `cut`. The one at `cut` is read too, as it may accept a proposal."""
        blocks = ((start, messages[start : min(start + BLOCK, cut) + 1]) for start in range(0, cut, BLOCK))
        return _notebook([self._reading(block, start, with_tools) for start, block in blocks], messages, cut, known)

    def _reading(self, block: Sequence[Message], start: int, with_tools: bool) -> Reading:
        key = hashlib.sha256(b"".join([message.digest for message in block])).digest(), start, with_tools
        with self._lock:
            cached = self._readings.get(key)
        reading = cached or _read(block, start, with_tools)
        with self._lock:
            self._readings[key] = reading
        return reading


def _notebook(readings: list[Reading], messages: Sequence[Message], cut: int, known: Known) -> Notebook:
    frequency: Counter[str] = Counter()
    for reading in readings:
        frequency.update(reading.frequency)
    rarity = {term: 1 - math.log(count) / math.log(cut + 8) for term, count in frequency.items()}

    worthy = list(_worthy([entry for reading in readings for entry in reading.notes], rarity, cut))
    worthy += _news([note for note in known.written if note.sources[-1] < cut], worthy)
    worthy = [(note, words) for note, words in worthy if not _is_hidden(note, messages, known)]
    worthy.sort(key=lambda entry: entry[0].sources[0])
    retractions = [retraction for reading in readings for retraction in reading.retractions]
    retired = retired_by(worthy, retractions, rarity)
    standing = [*(note for note, _ in worthy if note not in retired), *_instructions(messages[:cut])]
    ranked = _best_first(_varied(_best_first(_merged(standing))))
    return Notebook(tuple(ranked), tuple(sorted(retired, key=lambda note: (note.sources, note.text))))


def _is_hidden(note: Note, messages: Sequence[Message], known: Known) -> bool:
    forgotten = any(messages[at].digest in known.forgotten for at in note.sources)
    return forgotten or any(old in note.text for old in known.outdated)


def _news(written: Iterable[Note], selected: list[tuple[Note, set[str]]]) -> Iterator[tuple[Note, set[str]]]:
    """A model's note adds nothing where a verbatim one from the same message says as much."""
    verbatim: defaultdict[int, set[str]] = defaultdict(set)
    for note, words in selected:
        verbatim[note.sources[0]] |= words
    for note in written:
        if len((words := terms(note.text)) - verbatim[note.sources[0]]) > len(words) / 3:
            yield note, words


def _read(block: Sequence[Message], start: int, with_tools: bool) -> Reading:
    lines = [[] if message.role == "tool" else said(message) for message in block]
    notes: list[Note] = []
    reading = Reading([], [], Counter())
    for place, message in enumerate(block[:-1]):
        at, own, reply = start + place, lines[place], lines[place + 1]
        reading.frequency.update(terms(" ".join(own)))
        reading.retractions.extend(retractions_in(own, at, by_user=message.role == "user"))
        if message.role == "user":
            notes += users_notes(own, at, reply)
        elif message.role == "assistant":
            notes += assistants_notes(own, at, reply)
        else:
            notes += step_note(message, at)
        if with_tools:
            notes += handles(message, at)
    reading.notes.extend((note, set() if note.speaker == "tool" else terms(note.text)) for note in notes)
    return reading


def _worthy(notes: list[tuple[Note, set[str]]], rarity: dict[str, float], cut: int) -> Iterator[tuple[Note, set[str]]]:
    """Rare words set an agreement apart from talk that goes round and round. Of equals, the later wins."""
    worth = defaultdict(lambda: 0.5, {term: value**2 / 2 for term, value in rarity.items()})
    for note, words in notes:
        rarest = sorted(map(worth.__getitem__, words))[-5:]
        recency = note.sources[0] / cut * (1 if note.speaker == "tool" else 0.1)
        if (score := note.score + sum(rarest) + recency) >= WORTH_KEEPING or note.field:
            yield replace(note, score=score), words


def _best_first(notes: Iterable[Note]) -> list[Note]:
    return sorted(notes, key=lambda note: (not (note.rule and note.score >= SURE_RULE), -note.score))


def _varied(ranked: list[Note]) -> Iterator[Note]:
    """The tenth flight number is worth less than the first card number."""
    taken: Counter[str] = Counter()
    for note in ranked:
        taken[note.field] += 1
        yield replace(note, score=note.score + HANDLE - math.log(taken[note.field]) / 2) if note.field else note


def _instructions(messages: Sequence[Message]) -> list[Note]:
    """The caller's latest system messages. Some front ends send one each turn, with only the clock changed."""
    asides = ((at, aside) for at, message in enumerate(messages) for aside in message.asides if aside.strip())
    latest = {DIGITS.sub("", aside): Note("fact", aside, "system", (at,), SURE_RULE, rule=True) for at, aside in asides}
    return sorted(latest.values(), key=lambda note: note.sources)[-INSTRUCTIONS:]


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
