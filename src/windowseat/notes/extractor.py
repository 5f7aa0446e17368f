"""Reads a history block by block, links each note to what was said of it later, and ranks them."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from heapq import nlargest
from threading import Lock

from cachetools import TTLCache

from windowseat.cancellation import checkpoint
from windowseat.conversation import Conversation, Message, compact
from windowseat.conversation.speakers import speaker_at
from windowseat.notes.blocks import Block, read_block
from windowseat.notes.linking import with_later
from windowseat.notes.note import EVEN_ODDS, Draft, Later, Note
from windowseat.notes.steps import UNNAMED
from windowseat.statements import Reader
from windowseat.statements.statement import LIKELY

BLOCK = 16  # messages
CACHE_SECONDS = 24 * 3600
RANKED = 500  # statements, of which the prompt holds a few dozen
INSTRUCTIONS = 3
WORTH_KEEPING = 3.0  # a score
RARITY = 2.0  # what rare words add to a score
USUAL_RARITY = 0.6  # and where they begin to
RECENCY = 0.1  # what the latest statement has over the first. For an agent's steps it is 1.
IDENTIFIER = 3.0  # what one adds, since it costs a fraction of a sentence
MENTION = 0.25  # and what each of its first repeats adds
CLOCK = re.compile(r"\d+(?:[:/-]\d+)+|\d+(?:\.\d+){2}")  # a time or a date


@dataclass(frozen=True)
class NoteContext:
    """What a user's memory adds to the notes, and takes from them. Messages are named by their places."""

    redacted: Mapping[int, str] = field(default_factory=dict)  # what may be shown of a message, if not all
    withheld: tuple[str, ...] = ()  # statements that the owner has corrected or set aside
    later_elsewhere: Callable[[str], Sequence[Later]] = lambda _: ()  # what other chats have said of a note's text
    without_vectors: frozenset[int] = frozenset()  # those that await their vectors
    date_of: Callable[[int], str] = lambda _: ""
    cast: frozenset[str] = frozenset()  # the characters of a group chat

    def allows(self, note: Note) -> bool:
        return not any(text in note.text for text in self.withheld)


class NoteExtractor:
    """Takes notes on histories. It caches each block by a hash of all that is read, for a day since its last use."""

    def __init__(self, reader: Reader, clock: Callable[[], float] = lambda: 0) -> None:
        self._reader = reader
        self._cache: TTLCache[object, Block] = TTLCache(4096, CACHE_SECONDS, clock)
        self._lock = Lock()

    def extract(self, conversation: Conversation, cut: int, context: NoteContext) -> tuple[Note, ...]:
        """Notes on the messages before `cut`, best first. The one at `cut` is read too, as it may accept a proposal."""
        messages = list(conversation.messages[: cut + 1])
        for at in context.redacted.keys() & range(len(messages)):
            messages[at] = Message.of(messages[at].role, context.redacted[at])
        blocks = self._blocks(messages, cut, bool(conversation.tools), context.without_vectors)

        drafts = [_placed(draft, messages, context) for draft in _worthy(blocks, cut) if context.allows(draft.note)]
        spoken = with_later(drafts, [change for block in blocks for change in block.changes], self._reader)
        steps = [_raised(note, note.sources[0] / cut) for block in blocks for note in block.steps]
        notes = sorted([*spoken, *filter(context.allows, steps)], key=lambda note: note.sources[0])
        merged = _merged(_with_other_chats(note, context) for note in notes)
        return tuple(_best_first(_varied(merged)))

    def _blocks(
        self, messages: Sequence[Message], cut: int, with_tools: bool, without_vectors: frozenset[int]
    ) -> list[Block]:
        padded = [Message("assistant"), *messages]  # so that each has one before it
        blocks: list[Block] = []
        for start in range(0, cut, BLOCK):
            checkpoint()
            own = padded[start : start + BLOCK + 2]
            key = _digest(own), start, with_tools, without_vectors.intersection(range(start - 1, start + len(own) - 1))
            with self._lock:
                cached = self._cache.get(key)
            opening = blocks[-1].ending if blocks else []
            blocks.append(cached or read_block(self._reader, own, start, opening, with_tools))
            with self._lock:
                self._cache[key] = blocks[-1]
        return blocks


def _digest(messages: Sequence[Message]) -> bytes:
    calls = compact([(message.answers.name, message.answers.arguments) for message in messages if message.answers])
    return hashlib.sha256(b"".join([message.digest for message in messages]) + calls.encode(errors="replace")).digest()


def _worthy(blocks: Sequence[Block], cut: int) -> Iterator[Draft]:
    """The drafts that are worth keeping. Rare words set an agreement apart from talk that goes round and round."""
    frequency: Counter[str] = Counter()
    for block in blocks:
        frequency.update(block.frequency)
    drafts = [draft for block in blocks for draft in block.drafts]
    least = min(nlargest(RANKED, (draft.note.score for draft in drafts)), default=0)
    for note, statement in (draft for draft in drafts if draft.note.score >= least):
        # Joined statements may be stemmed as another language than each alone, which gives uncounted terms.
        rarest = sorted(max(frequency[term], 1) for term in statement.terms)[:4]
        rarity = sum((1 - math.log(count) / math.log(cut + 8)) ** 2 for count in rarest) / 4
        gain = RECENCY * note.sources[0] / cut + RARITY * (rarity - USUAL_RARITY)
        if note.score + gain >= WORTH_KEEPING:
            yield Draft(_raised(note, gain), statement)


def _raised(note: Note, gain: float) -> Note:
    return replace(note, score=note.score + gain)


def _placed(draft: Draft, messages: Sequence[Message], context: NoteContext) -> Draft:
    """The draft, with who said it, and when if that matters."""
    note, statement = draft
    at = note.sources[0]
    name = speaker_at(messages[at].text, statement.span.start, context.cast)
    date = context.date_of(at) if statement.labels.when >= LIKELY else ""
    return Draft(replace(note, name=name, date=date, start=statement.span.start), statement)


def _with_other_chats(note: Note, context: NoteContext) -> Note:
    if not (later := context.later_elsewhere(note.text)):
        return note
    return replace(note, later=(*note.later, *later), date=context.date_of(note.sources[0]))


def _merged(notes: Iterable[Note]) -> Iterable[Note]:
    """What was said twice is one note."""
    by_text: dict[tuple[str, str], Note] = {}
    for note in notes:
        earlier = by_text.get((note.text, note.answer))
        by_text[note.text, note.answer] = _repeated(earlier, note) if earlier else note
    return by_text.values()


def _repeated(earlier: Note, note: Note) -> Note:
    score = max(note.score, earlier.score)
    if note.field and len(earlier.sources) < 4:
        score += MENTION
    name = note.field if earlier.field == UNNAMED else earlier.field
    kept = note if earlier.later else earlier  # what was changed has been said again
    return replace(kept, score=score, field=name, sources=tuple(dict.fromkeys(kept.sources[:3] + note.sources)))


def _varied(notes: Iterable[Note]) -> Iterator[Note]:
    """The tenth flight number is worth less than the first card number."""
    taken: Counter[str] = Counter()
    for note in _best_first(notes):
        taken[note.field] += 1
        yield _raised(note, IDENTIFIER - math.log(taken[note.field]) / 2) if note.field else note


def _best_first(notes: Iterable[Note]) -> list[Note]:
    """Rules come first. But below even odds, a "never" is as likely to be small talk."""
    return sorted(notes, key=lambda n: (n.is_probably_changed, not (n.rule and n.score >= EVEN_ODDS), -n.score))


def instruction_notes(conversation: Conversation, kept: Container[int]) -> list[Note]:
    """The caller's latest system messages. Some front ends send one each turn, with only the clock changed."""
    asides = ((at, aside) for at, aside in conversation.asides if at not in kept and aside.strip())
    latest = {CLOCK.sub("", aside): Note("fact", aside, "system", (at,), EVEN_ODDS, rule=True) for at, aside in asides}
    return sorted(latest.values(), key=lambda note: note.sources)[-INSTRUCTIONS:]
