"""A chat that comes as one string of named lines, with no template. This is SillyTavern's default.

    Mira keeps the light on Gull Rock.      the card
    ***
    Robin: Cold tonight.                    example dialogue
    Mira: It always is.
    ***
    Mira: You made it ashore.               the turns
    Robin: Barely.
    Mira:                                   the cue

The request's stop strings say who the user is, since a client stops the model before it speaks for them.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from windowseat.conversation import Message, Role, Text, arrange
from windowseat.conversation.order import OPENING
from windowseat.wire.transcript import Frame, Frames, Transcript

LABEL = re.compile(r"^([^\s:：][^\n:：]{0,39})[:：](?:[ \t]+|(?<=:)\n(?=\S))?", re.MULTILINE)
NAME = re.compile(r"(?:#+ )?[^\W\d_a-z][^.!?]*")
USER = re.compile(r"user|human|you|#+ (?:user|human|instruction)", re.IGNORECASE)
RULE = re.compile(r"^(?:\*\*\*|<START>)\r?\n(?!\r?\n)", re.MULTILINE)  # a break between scenes has blank lines
OFTEN = 3
LONGEST_EXAMPLE = 16  # turns

SplitNotes = Callable[[Sequence[str]], list[tuple[str, str]]]  # each turn's own words, and a note that follows them


class Line(NamedTuple):
    """A named line, and the lines without a name that follow it."""

    name: str
    start: int
    label: str  # the name, as it is written before the words
    words: str  # with the white space after them


@dataclass(frozen=True)
class Script(Transcript):
    """A transcript whose turns open with their speakers' names."""

    written: Mapping[tuple[Role, str], str]  # each turn as it stands in the string, by what it says

    @property
    def awaits_reply(self) -> bool:
        """In a group a reply opens with its speaker's name, so it is stored only when it comes back with that."""
        return self.cue.strip() == self.frames["assistant"].opening.strip()

    def _write_turn(self, message: Message) -> str:
        """What is put before the user's words, such as recalled text, stands on lines of its own before their name."""
        parts = [part for part in message.parts if isinstance(part, Text) and part.text.strip() not in ("", OPENING)]
        lines = []
        for part in parts:
            if (message.role, part.text) in self.written:
                lines.append(self.written[message.role, part.text])
            elif part is parts[-1] and not part.aside:
                lines.append(part.text.strip().join(self.frames[message.role]))
            else:
                lines.append(f"{part.text.strip()}\n")
        return "".join(lines)


def named_lines(text: str, stops: Sequence[str]) -> list[Line]:
    """Empty unless it ends in a name that has spoken before, or its reply is to stop at one."""
    labels = list(LABEL.finditer(text))
    if labels and labels[-1][1].startswith("#"):  # headings part the turns, so other names stand within them
        labels = [label for label in labels if label[1].startswith("#")]
    counts = Counter(label[1] for label in labels)
    names = {name for name in _names_in(stops) if counts[name]}
    if labels and not text[labels[-1].end() :].strip():
        cue = labels[-1][1]
        if names:
            names.add(cue)
        elif counts[cue] > 1 and NAME.fullmatch(cue):
            names = {label[1] for label in labels[-2:]}
    elif names:  # a reply is to be continued, maybe the first after the greeting
        names |= {name for name, count in counts.items() if count > 1 and NAME.fullmatch(name)}
    if not names:
        return []
    names |= {name for name, count in counts.items() if count >= OFTEN and NAME.fullmatch(name)}
    return _lines(text, [(label[1], label.start(), label[0]) for label in labels if label[1] in names])


def read_script(text: str, stops: Sequence[str], is_story: bool, split_notes: SplitNotes) -> Script | None:
    """None unless it is surely a chat, and the user is known. Else a task's examples would be taken for their life."""
    named = named_lines(text, stops)
    if not named:
        return None
    rules = _rules_before_the_chat(text, named)
    head = text[: min([*rules[:1], named[0].start])]
    lines = [line for line in named if not rules or line.start > rules[-1]]
    user = _user_of(lines, _names_in(stops), has_rule=bool(rules))
    has_greeting = lines[0].name != user and lines[0].name in head
    if user is None or not (is_story or rules or has_greeting or USER.fullmatch(user)):
        return None
    *turns, cue = _turns(text, lines, user, _names_in(stops))
    if not ({user} < {line.name for line in (*turns, cue)} and any(turn.name == user for turn in turns)):
        return None

    card = head.rstrip()
    frames = _frames([cue, *turns], user)
    given = [Message.of("system", card)] if card else []
    written: dict[tuple[Role, str], str] = {}
    for turn, (words, note) in zip(turns, split_notes([turn.words for turn in turns]), strict=True):
        role: Role = "user" if turn.name == user else "assistant"
        said = (words if frames[role].opening else turn.label + words).strip()
        written[role, said] = turn.label + words
        given.append(Message.of(role, said))
        if note:
            given.append(Message.of("system", note))
    conversation = arrange([replace(message, sources=(at,)) for at, message in enumerate(given)])
    around_card = Frame("", head[len(card) :] or "\n")
    examples = text[len(head) : turns[0].start]
    return Script(text, conversation, frames, "", around_card, examples, text[cue.start :], written)


def _turns(text: str, lines: Sequence[Line], user: str, stopped: Sequence[str]) -> list[Line]:
    """A name that only ever stands within a reply is a part of it. The last turn is the one that is left open."""
    cast = {user, lines[0].name, *stopped}
    cast |= {line.name for before, line in pairwise(lines) if before.name == user}
    if not lines[-1].words.strip():
        cast.add(lines[-1].name)
    return _lines(text, [(line.name, line.start, line.label) for line in lines if line.name in cast])


def _frames(turns: Sequence[Line], user: str) -> Frames:
    """In a group the names stay in the messages, as they do when a client sends messages."""
    labels = {turn.name: turn.label for turn in turns}
    own = labels.pop(user)
    others = list(labels.values())
    return {"user": Frame(own, "\n"), "assistant": Frame(others[0] if len(others) == 1 else "", "\n")}


def _names_in(stops: Sequence[str]) -> list[str]:
    labels = (LABEL.fullmatch(stop.strip()) for stop in stops)
    return [label[1] for label in labels if label]


def _lines(text: str, labels: Sequence[tuple[str, int, str]]) -> list[Line]:
    stops = [*(start for _, start, _ in labels[1:]), len(text)]
    return [
        Line(name, at, label, text[at + len(label) : stop])
        for (name, at, label), stop in zip(labels, stops, strict=True)
    ]


def _rules_before_the_chat(text: str, lines: Sequence[Line]) -> list[int]:
    """Each example opens with a rule, and so does the chat."""
    starts = [line.start for line in lines]
    rules: list[int] = []
    passed = 0
    for rule in RULE.finditer(text):
        before = bisect_left(starts, rule.start())
        if before - passed > LONGEST_EXAMPLE or before >= len(lines) - 1:
            break
        rules.append(rule.start())
        passed = before
    return rules


def _user_of(lines: Sequence[Line], stopped: Sequence[str], has_rule: bool) -> str | None:
    names = dict.fromkeys(line.name for line in lines)
    cue = lines[-1].name
    if USER.fullmatch(cue) or (has_rule and cue in stopped):  # SillyTavern may ask for the user's own next line
        return cue
    others = [name for name in names if name != cue]
    first_stop = next((name for name in stopped if name != cue), None)  # those of a group's members follow it
    if first_stop in others:
        return first_stop
    if plain := next(filter(USER.fullmatch, others), None):
        return plain
    return others[0] if len(others) == 1 and not first_stop else None
