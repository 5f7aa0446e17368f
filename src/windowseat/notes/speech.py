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

USERS_NOTES = 8  # a message, at most
ASSISTANTS_NOTES = 2
SURE_FACT = 0.9
PERSONAL = 0.0  # what the user tells of themselves has at least this worth, whatever the work is
STANDING = 1.5  # and how they always want to be answered has this
UNANSWERED = -1.5  # for the assistant's words that the user did not take up
AGREED = -1.5  # and what the user did take up has at least this
CHATTER = 4.0  # less this, for an answer that is surely small talk
EVENT = 0.45  # how likely it must be. A doubtful one ranks low, so it costs little.
PLAIN_EVENT = 100  # characters. A longer one must earn the room that it takes from others.
ITEMS_A_NOTE = 4
SHORT_ANSWER = 24  # characters


def users_notes(said: Sequence[Statement], worth: Sequence[float], at: int) -> list[Draft]:
    found = []
    for unit in _units(said, worth):
        statement = said[unit[0]]
        text = _text_of(unit, said)
        is_only_a_yes = statement.labels.accept >= LIKELY and len(statement.terms) <= 2  # it goes with its proposal
        if is_only_a_yes or not terms(text):
            continue
        is_rule = not statement.is_question and any(_binds(said[place]) for place in unit)
        kind = "fact" if is_rule else _kind_of(statement, said)
        score = EVEN_ODDS + max(worth[unit[0]], _least_worth(statement, is_rule))
        shown = statement if text == statement.text else replace(statement, terms=terms(text))
        found.append(Draft(Note(kind, text, "user", (at,), score, is_rule), shown))
    return nlargest(USERS_NOTES, found, key=lambda draft: draft.note.score)


def assistants_notes(
    said: Sequence[Statement], worth: Sequence[float], at: int, reply: Sequence[Statement], reply_worth: Sequence[float]
) -> Iterator[Draft]:
    """A proposal keeps the user's yes beside it, and a question its short answer. An event needs no answer."""
    answer = reply[0] if reply else None
    accepts = any(statement.labels.accept >= LIKELY for statement in reply[:2])
    refuses = bool(answer and answer.labels.refuse >= LIKELY)
    if said and answer and said[-1].is_question and _is_short_answer(reply) and not (accepts or refuses):
        chatter = answer.labels.chatter if any(map(str.isalpha, answer.text)) else 0  # a number is no small talk
        score = EVEN_ODDS + max(worth[-1], reply_worth[0], AGREED - CHATTER * chatter)
        yield Draft(Note("fact", said[-1].text, "assistant", (at, at + 1), score, answer=answer.text), said[-1])
        said = said[:-1]
    for unit in nlargest(ASSISTANTS_NOTES, _units(said, worth), key=lambda unit: worth[unit[0]]):
        statement = said[unit[0]]
        text = _text_of(unit, said)
        score = EVEN_ODDS + worth[unit[0]]
        if _is_event(statement, said):
            score -= 2 * math.log(max(len(text) / PLAIN_EVENT, 1))
            yield Draft(Note("event", text, "assistant", (at,), score), statement)
        elif refuses:
            continue
        elif answer and accepts and max(statement.labels.proposal, answer.labels.decision) >= LIKELY / 2:
            quoted = answer.text if len(answer.text) <= 2 * SHORT_ANSWER else answer.text.partition(", ")[0]
            kind: Kind = "todo" if answer.labels.todo >= LIKELY else "decision"
            score = max(score, EVEN_ODDS + AGREED)
            yield Draft(Note(kind, text, "assistant", (at, at + 1), score, answer=quoted), statement)
        elif story_share(said) < LIKELY:  # else it is scenery
            yield Draft(Note("fact", text, "assistant", (at,), score + UNANSWERED), statement)


def _kind_of(statement: Statement, said: Sequence[Statement]) -> Kind:
    labels = statement.labels
    if _is_event(statement, said):
        return "event"
    if labels.todo >= LIKELY:
        return "todo"
    return "decision" if max(labels.decision, labels.reversal) >= LIKELY else "fact"


def _least_worth(statement: Statement, is_rule: bool) -> float:
    if is_rule and statement.labels.standing >= LIKELY:
        return STANDING
    is_personal = statement.labels.fact >= SURE_FACT and statement.topic not in ("taste", "habit")
    return PERSONAL if is_personal else -math.inf


def _binds(statement: Statement) -> bool:
    return max(statement.labels.rule, statement.labels.standing) >= LIKELY


def _is_event(statement: Statement, said: Sequence[Statement]) -> bool:
    return statement.labels.event >= EVENT and max(statement.labels.story, story_share(said)) >= LIKELY


def _is_short_answer(reply: Sequence[Statement]) -> bool:
    """A move in a story is none, though the narrator asked "What do you do?"."""
    is_short = len(reply) == 1 and len(reply[0].text) <= SHORT_ANSWER
    return is_short and not reply[0].is_question and reply[0].labels.story < LIKELY


def _units(said: Sequence[Statement], worth: Sequence[float]) -> Iterator[list[int]]:
    """The places of the statements that make each note, the worthiest first.

    That is one statement, or a list's heading with a few of its items: "Never do these: - delete the database".
    """
    place = 0
    while place < len(said):
        following = len(items_under(place, said, longest=math.inf))
        if following:
            items = range(place + 1, place + 1 + following)
            for first in range(0, following, ITEMS_A_NOTE):
                yield sorted([place, *items[first : first + ITEMS_A_NOTE]], key=lambda at: -worth[at])
        else:
            yield [place]
            following = len(_outcome(place, said))
        place += 1 + following


def _text_of(unit: list[int], said: Sequence[Statement]) -> str:
    """A note's text: its statements, with what their message has of their frame."""
    if len(unit) > 1:
        return " ".join(said[at].text for at in sorted(unit))
    place = unit[0]
    if _is_event(said[place], said):
        frame = _outcome(place, said)
    else:
        frame = [part.statement for part in frame_of(place, said, lambda _: ())]
    opening, *rest = sorted([*frame, said[place]], key=lambda part: part.span)
    return opening.text + "".join(f"{' ' if part.span.opens else ', '}{part.text}" for part in rest)


def _outcome(place: int, said: Sequence[Statement]) -> list[Statement]:
    """The rest of an event's sentence, which tells what came of it."""
    if not _is_event(said[place], said):
        return []
    return list(takewhile(lambda later: not later.span.opens, said[place + 1 :]))
