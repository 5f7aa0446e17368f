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

from windowseat.conversation import Conversation, Message, Role, compact
from windowseat.conversation.order import OPENING
from windowseat.conversation.speakers import speaker_at
from windowseat.notes.linking import Change, changes_in, with_later
from windowseat.notes.note import EVEN_ODDS, Draft, Later, Note
from windowseat.notes.speech import assistants_notes, users_notes
from windowseat.notes.steps import UNNAMED, identifier_notes, step_notes
from windowseat.statements import Reader, Statement, split, spoken_text
from windowseat.statements.statement import LIKELY, STORY, context_in, story_share

BLOCK = 16  # messages
CACHE_SECONDS = 24 * 3600
WORTH_KEEPING = 3.0
RARITY, USUAL_RARITY = 2.0, 0.6  # what rare words add to a score, and where they begin to
IDENTIFIER = 3.0  # one costs a fraction of a sentence
RANKED = 500  # statements, of which the prompt holds a few dozen
INSTRUCTIONS = 3
CLOCK = re.compile(r"\d+(?:[:/-]\d+)+|\d+(?:\.\d+){2}")  # a time or a date


@dataclass(frozen=True)
class NoteContext:
    """What a user's memory adds to the notes, and takes from them. Messages are named by their places."""

    redacted: Mapping[int, str] = field(default_factory=dict)  # what may be shown of a message, if not all
    withheld: tuple[str, ...] = ()  # statements that the owner has corrected or set aside
    later_elsewhere: Callable[[str], Sequence[Later]] = lambda _: ()  # what other chats have said of a note's text
    unread: frozenset[int] = frozenset()  # those that await their vectors
    date_of: Callable[[int], str] = lambda _: ""
    cast: frozenset[str] = frozenset()  # the characters of a group chat


@dataclass(frozen=True)
class _Block:
    """What one block of messages gave."""

    drafts: list[Draft]
    changes: list[Change]
    frequency: Counter[str]  # in how many messages each term stands
    ending: list[list[Statement]]  # its last two messages, with which the next block opens


class NoteExtractor:
    """Caches each block by a hash of all that is read of it, for a day since its last use."""

    def __init__(self, reader: Reader, clock: Callable[[], float] = lambda: 0) -> None:
        self._reader = reader
        self._blocks: TTLCache[object, _Block] = TTLCache(4096, CACHE_SECONDS, clock)
        self._lock = Lock()

    def extract(self, conversation: Conversation, cut: int, context: NoteContext) -> tuple[Note, ...]:
        """Notes on the messages before `cut`, best first. The one at `cut` is read too, as it may accept a proposal."""
        messages = [Message("assistant"), *conversation.messages[: cut + 1]]  # so that each has one before it
        for at, text in context.redacted.items():
            messages[at + 1 : at + 2] = [Message.of(message.role, text) for message in messages[at + 1 : at + 2]]
        blocks: list[_Block] = []
        for start in range(0, cut, BLOCK):
            opening = blocks[-1].ending if blocks else []
            own = messages[start : start + BLOCK + 2]
            blocks.append(self._block(own, opening, start, bool(conversation.tools), context.unread))
        found = [_with_name(draft, messages, context.cast) for draft in _worthy(blocks, cut, context)]
        found = [c for c in found if not any(old in c.note.text for old in context.withheld)]
        found.sort(key=lambda draft: draft.note.sources[0])
        linked = with_later(found, [change for block in blocks for change in block.changes], self._reader)
        notes = [_with_other_chats(note, context) for note in linked]
        return tuple(_best_first(_varied(_best_first(_merged(notes)))))

    def _block(
        self,
        messages: Sequence[Message],
        opening: list[list[Statement]],
        start: int,
        with_tools: bool,
        unread: frozenset[int],
    ) -> _Block:
        calls = compact([(message.answers.name, message.answers.arguments) for message in messages if message.answers])
        content = hashlib.sha256(b"".join([message.digest for message in messages]) + calls.encode(errors="replace"))
        key = content.digest(), start, with_tools, unread.intersection(range(start - 1, start + len(messages) - 1))
        with self._lock:
            cached = self._blocks.get(key)
        block = cached or self._read(messages, opening, start, with_tools)
        with self._lock:
            self._blocks[key] = block
        return block

    def _read(
        self, messages: Sequence[Message], opening: list[list[Statement]], start: int, with_tools: bool
    ) -> _Block:
        """The first message and the last are only its surroundings. `opening` has those that were read already."""
        roles = [message.role for message in messages]
        alone = [*opening, *self._statements(messages[len(opening) :])]
        said = _by_genre(self._in_context(alone, roles))
        worth = self._reader.worth(said, roles)
        block, found = _Block([], [], Counter(), alone[-2:]), list[Draft]()
        for place, message in enumerate(messages[1:-1], 1):
            at, own = start + place - 1, said[place]
            block.frequency.update({term for statement in own for term in statement.terms})
            block.changes.extend(changes_in(own, at, by_user=message.role == "user"))
            if message.role == "user":
                found += users_notes(own, worth[place], at)
            elif message.role == "assistant" and not message.calls:  # an agent's running commentary is soon stale
                found += assistants_notes(own, worth[place], at, said[place + 1], worth[place + 1])
            elif message.role == "tool":
                found += map(Draft, step_notes(message, at))
            if with_tools:
                found += map(Draft, identifier_notes(message, at))
        block.drafts.extend(c for c in found if c.note.score + RARITY >= WORTH_KEEPING or not c.statement)
        return block

    def _statements(self, messages: Sequence[Message]) -> list[list[Statement]]:
        """Notes stand in the system message, which nothing pasted may enter."""
        spoken = [("" if message.text == OPENING else spoken_text(message), message.role) for message in messages]
        read = self._reader.read_all([(text, role, split(text, role)) for text, role in spoken])
        return [[statement for statement in said if statement.span.voice in ("own", "fiction")] for said in read]

    def _in_context(self, alone: list[list[Statement]], roles: Sequence[Role]) -> list[list[Statement]]:
        users = [at for at, role in enumerate(roles) if role == "user"]
        revised = self._reader.all_in_context([(alone[at], context_in(alone, roles, at)) for at in users])
        by_place = dict(zip(users, revised, strict=True))
        return [by_place.get(at, said) for at, said in enumerate(alone)]


def _by_genre(said: list[list[Statement]]) -> list[list[Statement]]:
    """In a chat that is no story, a vivid sentence is no event. In one that is all story, a nod is no agreement."""
    share = story_share([statement for message in said for statement in message])
    if share >= LIKELY:
        return [[s.with_labels(s.labels._replace(accept=0), s.topics) for s in message] for message in said]
    if share >= STORY:
        return said
    return [[s.with_labels(s.labels._replace(story=0, event=0), s.topics) for s in message] for message in said]


def _worthy(blocks: list[_Block], cut: int, context: NoteContext) -> Iterator[Draft]:
    """Rare words set an agreement apart from talk that goes round and round. Of equals, the later wins."""
    frequency: Counter[str] = Counter()
    for block in blocks:
        frequency.update(block.frequency)
    found = [draft for block in blocks for draft in block.drafts]
    scores = nlargest(RANKED, (note.score for note, statement in found if statement))
    least = scores[-1] if len(scores) == RANKED else -math.inf
    for note, statement in (c for c in found if not c.statement or c.note.score >= least):
        score, date = note.score + note.sources[0] / cut * (0.1 if statement else 1), ""
        if statement:
            # Joined statements may be stemmed as another language than each alone, which gives uncounted terms.
            rarest = sorted(max(frequency[term], 1) for term in statement.terms)[:4]
            rarity = sum((1 - math.log(count) / math.log(cut + 8)) ** 2 for count in rarest) / 4
            score += RARITY * (rarity - USUAL_RARITY)
            date = context.date_of(note.sources[0]) if statement.labels.when >= LIKELY else ""
        if score >= WORTH_KEEPING or note.field:
            yield Draft(
                replace(note, score=score, date=date, start=statement.span.start if statement else 0), statement
            )


def _with_name(draft: Draft, messages: Sequence[Message], cast: frozenset[str]) -> Draft:
    note, statement = draft
    name = cast and statement and speaker_at(messages[note.sources[0] + 1].text, statement.span.start, cast)
    return Draft(replace(note, name=name), statement) if name else draft


def _with_other_chats(note: Note, context: NoteContext) -> Note:
    if not (later := context.later_elsewhere(note.text)):
        return note
    return replace(note, later=(*note.later, *later), date=context.date_of(note.sources[0]))


def _best_first(notes: Iterable[Note]) -> list[Note]:
    """Below even odds, a "never" is as likely to be small talk."""
    return sorted(notes, key=lambda n: (n.is_probably_changed, not (n.rule and n.score >= EVEN_ODDS), -n.score))


def _varied(ranked: list[Note]) -> Iterator[Note]:
    """The tenth flight number is worth less than the first card number."""
    taken: Counter[str] = Counter()
    for note in ranked:
        taken[note.field] += 1
        yield replace(note, score=note.score + IDENTIFIER - math.log(taken[note.field]) / 2) if note.field else note


def instruction_notes(conversation: Conversation, kept: Container[int]) -> list[Note]:
    """The caller's latest system messages. Some front ends send one each turn, with only the clock changed."""
    asides = ((at, aside) for at, aside in conversation.asides if at not in kept and aside.strip())
    latest = {CLOCK.sub("", aside): Note("fact", aside, "system", (at,), EVEN_ODDS, rule=True) for at, aside in asides}
    return sorted(latest.values(), key=lambda note: note.sources)[-INSTRUCTIONS:]


def _merged(notes: list[Note]) -> list[Note]:
    """What was said twice is one note. An identifier gains by each mention."""
    by_text: dict[tuple[str, str], Note] = {}
    for note in notes:
        if earlier := by_text.get((note.text, note.answer)):
            score = max(note.score, earlier.score) + (0.25 if note.field and len(earlier.sources) < 4 else 0)
            name = note.field if earlier.field == UNNAMED else earlier.field
            latest = note if earlier.later else earlier  # what was changed has been said again
            note = replace(
                latest, score=score, field=name, sources=tuple(dict.fromkeys(latest.sources[:3] + note.sources))
            )
        by_text[note.text, note.answer] = note
    return list(by_text.values())
