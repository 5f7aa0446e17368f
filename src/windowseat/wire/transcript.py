"""A chat that a client has rendered by itself: read back into messages, and rendered again."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from windowseat.conversation import Conversation, Message, Prompt, Role, arrange
from windowseat.conversation.order import OPENING

NAMED = re.compile(r"\s*\w[^\n:.!?]{0,39}: ")
TAGS = re.compile(r"(?:\s*<[^\s<>]+>)+\s*")
THINK_TAGS = re.compile(r"</?think>")


class Frame(NamedTuple):
    """What a template puts around a message."""

    opening: str
    closing: str


Frames = Mapping[Role, Frame]


class Turn(NamedTuple):
    """A message, and where it stands in the string with its frame."""

    role: Role | None  # None for text outside every frame
    text: str
    start: int
    stop: int
    inside: int  # where its text begins


@dataclass(frozen=True)
class Transcript:
    """The string's messages, and all that stands around them."""

    text: str
    conversation: Conversation
    frames: Frames
    lead: str  # such as the token that begins a text
    head: Frame  # around the system prompt
    examples: str  # of dialogue, which are a part of the card and not of the chat
    cue: str  # the open turn at the end, which the model is to go on with

    @classmethod
    def read(cls, text: str, frames: Frames) -> Self | None:
        """None unless it is a chat in these frames, and ends in an open turn."""
        *turns, cue = _turns(text, frames)
        lead = turns.pop(0).text if turns and not turns[0].role and TAGS.fullmatch(turns[0].text) else ""
        turns = list(_with_roles(turns, frames))
        has_cue = cue.role or not frames["assistant"].opening.strip()
        if not has_cue or any(turn.role is None for turn in turns) or all(turn.role != "user" for turn in turns):
            return None
        first = turns[0]
        head = frames.get("system", frames["user"])
        if first.role == "system":
            head = Frame(text[first.start : first.inside], text[first.inside + len(first.text) : first.stop])
        shown = _examples(turns)
        examples = "".join(text[turn.start : turn.stop] for turn in shown)
        numbered = ((at, turn) for at, turn in enumerate(turns) if turn not in shown)
        messages = [replace(Message.of(turn.role, turn.text), sources=(at,)) for at, turn in numbered if turn.role]
        return cls(text, arrange(messages), frames, lead, head, examples, text[cue.start :])

    @property
    def awaits_reply(self) -> bool:
        """Whether the model writes a whole message of the assistant's, and not the rest of one, or the user's."""
        return THINK_TAGS.sub("", self.cue).strip() == THINK_TAGS.sub("", self.frames["assistant"].opening).strip()

    def write(self, prompt: Prompt) -> str:
        """Where nothing had to change, this is the string as it came."""
        given = (*filter(None, [self.conversation.system]), *self.conversation.messages)
        if prompt.messages == given:
            return self.text
        system = "".join(message.text.join(self.head) for message in prompt.messages if message.role == "system")
        said = (message for message in prompt.messages if message.role != "system")
        turns = (self._write_turn(message) for message in said if message.sources or message.text != OPENING)
        return "".join([self.lead, system, self.examples, *turns, self.cue])

    def _write_turn(self, message: Message) -> str:
        return message.text.join(self.frames[message.role])


def _turns(text: str, frames: Frames) -> Iterator[Turn]:
    """The last is the one that is left open."""
    roles = {frame.opening: role for role, frame in frames.items() if frame.opening.strip()}
    closings = {form for frame in frames.values() for form in (frame.closing, frame.closing.strip()) if form.strip()}
    marks = re.compile("|".join(map(re.escape, sorted([*roles, *closings], key=len, reverse=True))))
    role = None
    start = 0
    inside = 0
    for mark in marks.finditer(text):
        stop = mark.start() if mark[0] in roles else mark.end()
        said = text[inside : mark.start()]
        closing = frames[role].closing if role and mark[0] in roles else ""  # one that is only white space
        if said.strip():
            yield Turn(role, said.removesuffix(closing), start, stop, inside)
        role = roles.get(mark[0])
        start = stop
        inside = mark.end()
    yield Turn(role, text[inside:], start, len(text), inside)


def _with_roles(turns: list[Turn], frames: Frames) -> Iterator[Turn]:
    """Some templates have no frame for the system's messages, or no opening for the assistant's."""
    before = None
    for at, turn in enumerate(turns):
        role = turn.role
        is_second = turn.role == before == "user"
        if role is None:
            role = "system" if not at else None if frames["assistant"].opening.strip() else "assistant"
        elif role == "user" and "system" not in frames and (is_second or (not at and len(turns) > 1)):
            role = "system"  # a card comes first, and a note after the user's message
        before = role
        yield turn._replace(role=role)


def _examples(turns: list[Turn]) -> list[Turn]:
    """In example dialogue, the user's lines open with a name, which in the chat itself they do not."""
    spoken = [turn for turn in turns if turn.role != "system"]
    own = next((at for at, turn in enumerate(spoken) if turn.role == "user" and not NAMED.match(turn.text)), 0)
    named = [at for at, turn in enumerate(spoken[:own]) if turn.role == "user"]
    end = named[-1] + 2 if named else own
    return spoken[:end] if end < own else []  # the greeting follows them
