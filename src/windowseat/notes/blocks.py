"""A block is a few consecutive messages that are read together. What it gives depends on them alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from windowseat.conversation import Message, Role
from windowseat.conversation.order import OPENING
from windowseat.notes.linking import Change, changes_in
from windowseat.notes.note import Draft, Note
from windowseat.notes.speech import assistants_notes, users_notes
from windowseat.notes.steps import identifier_notes, step_notes
from windowseat.statements import Reader, Statement, split, spoken_text
from windowseat.statements.statement import LIKELY, STORY, context_in, story_share

LEAST_SCORE = 1.0  # below it, not even the rarest words make a note worth keeping

Said = list[list[Statement]]  # by message


@dataclass(frozen=True)
class Block:
    """What a block's messages gave."""

    ending: Said  # its last two messages, with which the next block opens
    drafts: list[Draft] = field(default_factory=list)  # of what was said
    steps: list[Note] = field(default_factory=list)  # of what an agent did
    changes: list[Change] = field(default_factory=list)
    frequency: Counter[str] = field(default_factory=Counter)  # in how many messages each term stands


def read_block(reader: Reader, messages: Sequence[Message], start: int, opening: Said, with_tools: bool) -> Block:
    """The first message and the last are only its surroundings. `start` is the place of the second."""
    roles = [message.role for message in messages]
    alone = [*opening, *_statements(reader, messages[len(opening) :])]
    said = _by_genre(_in_context(reader, alone, roles))
    worth = reader.worth(said, roles)
    block = Block(ending=alone[-2:])
    drafts: list[Draft] = []
    for place, message in enumerate(messages[1:-1], 1):
        at = start + place - 1
        block.frequency.update({term for statement in said[place] for term in statement.terms})
        block.changes.extend(changes_in(said[place], at, by_user=message.role == "user"))
        if message.role == "user":
            drafts += users_notes(said[place], worth[place], at)
        elif message.role == "assistant" and not message.calls:  # an agent's running commentary is soon stale
            drafts += assistants_notes(said[place], worth[place], at, said[place + 1], worth[place + 1])
        elif message.role == "tool":
            block.steps.extend(step_notes(message, at))
        if with_tools:
            block.steps.extend(identifier_notes(message, at))
    block.drafts.extend(draft for draft in drafts if draft.note.score >= LEAST_SCORE)
    return block


def _statements(reader: Reader, messages: Sequence[Message]) -> Said:
    """The speakers' own words. Notes stand in the system message, which nothing pasted may enter."""
    spoken = [("" if message.text == OPENING else spoken_text(message), message.role) for message in messages]
    read = reader.read_all([(text, role, split(text, role)) for text, role in spoken])
    return [[statement for statement in said if statement.span.voice in ("own", "fiction")] for said in read]


def _in_context(reader: Reader, alone: Said, roles: Sequence[Role]) -> Said:
    users = [at for at, role in enumerate(roles) if role == "user"]
    revised = reader.all_in_context([(alone[at], context_in(alone, roles, at)) for at in users])
    by_place = dict(zip(users, revised, strict=True))
    return [by_place.get(at, said) for at, said in enumerate(alone)]


def _by_genre(said: Said) -> Said:
    """In a chat that is no story, a vivid sentence is no event. In one that is all story, a nod is no agreement."""
    share = story_share([statement for message in said for statement in message])
    if STORY <= share < LIKELY:
        return said
    unset = {"accept": 0} if share >= LIKELY else {"story": 0, "event": 0}
    return [[s.with_labels(s.labels._replace(**unset), s.topics) for s in message] for message in said]
