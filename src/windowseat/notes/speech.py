"""Turns a message's statements into notes that can be understood alone."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from heapq import nlargest
from itertools import takewhile

from windowseat.language import terms
from windowseat.notes.note import EVEN_ODDS, Draft, Kind, Note
from windowseat.statements import Statement
from windowseat.statements.frames import frame_of, items_under
from windowseat.statements.statement import LIKELY, story_share

USERS_NOTES, ASSISTANTS_NOTES = 8, 2  # a message, at most
SURE_FACT, PERSONAL = 0.9, 0.0  # what the user tells of themselves has at least this worth, whatever the work is
STANDING = 1.5  # and how they always want to be answered has this
UNANSWERED = -1.5  # for the assistant's words that the user did not take up
AGREED = -1.5  # and what the user did take up has at least this
EVENT = 0.45  # how likely it must be. A doubtful one ranks low, so it costs little.
PLAIN_EVENT = 100  # characters. A longer one must earn the room that it takes from others.
ITEMS_A_NOTE = 4
SHORT_ANSWER = 24  # characters


def users_notes(said: Sequence[Statement], worth: Sequence[float], at: int) -> list[Draft]:
    found = []
    for shown, (place, *others) in _units(said, worth):
        labels, statement = said[place].labels, replace(said[place], terms=terms(shown))
        binding = max(max(said[other].labels.rule, said[other].labels.standing) for other in (place, *others))
        is_rule = binding >= LIKELY and not said[place].is_question
        kind: Kind = "decision" if max(labels.decision, labels.reversal) >= LIKELY else "fact"
        kind = (
            "fact" if is_rule else "event" if _is_event(statement, said) else "todo" if labels.todo >= LIKELY else kind
        )
        is_personal = labels.fact >= SURE_FACT and statement.topic not in ("taste", "habit")
        least = STANDING if is_rule and labels.standing >= LIKELY else PERSONAL if is_personal else worth[place]
        score = EVEN_ODDS + max(worth[place], least)
        if statement.terms and (labels.accept < LIKELY or len(said[place].terms) > 2):  # else it is a proposal's answer
            found.append(Draft(Note(kind, shown, "user", (at,), score, is_rule), statement))
    return nlargest(USERS_NOTES, found, key=lambda draft: draft.note.score)


def assistants_notes(
    said: Sequence[Statement], worth: Sequence[float], at: int, reply: Sequence[Statement], reply_worth: Sequence[float]
) -> Iterator[Draft]:
    """A proposal keeps the user's yes beside it, and a question its short answer. An event needs no answer."""
    answer = reply[0] if reply else None
    accepts = any(statement.labels.accept >= LIKELY for statement in reply[:2])
    refuses = bool(answer and answer.labels.refuse >= LIKELY)
    if said and answer and said[-1].is_question and _is_short_answer(reply) and not (accepts or refuses):
        score = EVEN_ODDS + max(
            worth[-1], reply_worth[0], -1.5 - 4 * answer.labels.chatter * any(map(str.isalpha, answer.text))
        )
        yield Draft(Note("fact", said[-1].text, "assistant", (at, at + 1), score, answer=answer.text), said[-1])
        said = said[:-1]
    for shown, (place, *_) in nlargest(ASSISTANTS_NOTES, _units(said, worth), key=lambda unit: worth[unit[1][0]]):
        note = Note("fact", shown, "assistant", (at,), EVEN_ODDS + worth[place] + UNANSWERED)
        if _is_event(said[place], said):
            length = max(len(shown) / PLAIN_EVENT, 1)
            note = Note("event", shown, "assistant", (at,), EVEN_ODDS + worth[place] - 2 * math.log(length))
        elif refuses:
            continue
        elif answer and accepts and max(said[place].labels.proposal, answer.labels.decision) >= LIKELY / 2:
            quoted = answer.text if len(answer.text) <= 2 * SHORT_ANSWER else answer.text.partition(", ")[0]
            kind: Kind = "todo" if answer.labels.todo >= LIKELY else "decision"
            note = Note(kind, shown, "assistant", (at, at + 1), EVEN_ODDS + max(worth[place], AGREED), answer=quoted)
        elif story_share(said) >= LIKELY:
            continue  # scenery
        yield Draft(note, said[place])


def _is_event(statement: Statement, said: Sequence[Statement]) -> bool:
    return statement.labels.event >= EVENT and max(statement.labels.story, story_share(said)) >= LIKELY


def _is_short_answer(reply: Sequence[Statement]) -> bool:
    """A move in a story is none, though the narrator asked "What do you do?"."""
    is_short = len(reply) == 1 and len(reply[0].text) <= SHORT_ANSWER
    return is_short and not reply[0].is_question and reply[0].labels.story < LIKELY


def _units(said: Sequence[Statement], worth: Sequence[float]) -> Iterator[tuple[str, list[int]]]:
    """Each text to show, and the places of its statements: first the one for whose sake it is shown.

    Each stands with what its message has of its frame. "Never do these: - delete the database" is one text.
    """
    place = 0
    while place < len(said):
        statement = said[place]
        if items := list(range(place + 1, place + 1 + len(items_under(place, said, longest=math.inf)))):
            for first in range(0, len(items), ITEMS_A_NOTE):
                group = [place, *items[first : first + ITEMS_A_NOTE]]
                yield " ".join(said[at].text for at in group), sorted(group, key=lambda at: -worth[at])
        elif _is_event(statement, said):  # with the rest of its sentence, which tells what came of it
            items = list(takewhile(lambda at: not said[at].span.opens, range(place + 1, len(said))))
            yield ", ".join(said[at].text for at in (place, *items)), [place]
        else:
            frame = [part.statement for part in frame_of(place, said, lambda _: ())]
            opening, *rest = sorted([*frame, statement], key=lambda part: part.span)
            yield opening.text + "".join(f"{' ' if part.span.opens else ', '}{part.text}" for part in rest), [place]
        place += 1 + len(items)
