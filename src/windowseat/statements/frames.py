"""A statement's frame is the least context that keeps it honest when it is shown apart from its chat.

"peanuts"               the question that it answers
"He is vegan."          the sentence that says who he is
"I live in Madrid"      "Translate into Spanish:"
"I live on the moon."   the "Just kidding!" that followed
"Packing list:"         its items, and for an item, its heading
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from windowseat.statements.statement import LIKELY, Context, Neighbour, Statement

BULLET = re.compile(r"(?:[-*•–]|\d{1,2}[.)]) ")
COLONS = (":", "：")
LONGEST_LIST = 600  # characters
MAY_DEPEND = 0.25  # a needless frame costs a few tokens, and a missing one misleads
LONGEST_HANDED_OVER = 60  # statements
LONGEST_CHAIN = 3  # statements, each of which depends on the one before


class FramePart(NamedTuple):
    """A statement of a frame, and the message that it stands in. None is the framed statement's own."""

    place: Neighbour | None
    statement: Statement


def frame_of(at: int, said: Sequence[Statement], context: Context) -> list[FramePart]:
    """For the statement `said[at]`."""
    parts = [*_antecedents(at, said, context), *_announcement(at, said, context), *_retraction(at, said, context)]
    parts += (FramePart(None, statement) for statement in (*_heading(at, said), *items_under(at, said)))
    return list(dict.fromkeys(parts))


def framed(statement: Statement, frame: Sequence[FramePart]) -> Statement:
    """The statement and its frame as one, which is how it is compared with others."""
    if not frame:
        return statement
    parts = [part.statement for part in frame]
    vector = statement.vector
    if vector is not None:
        total = sum((part.vector / len(parts) for part in parts if part.vector is not None), vector)
        vector = total / max(float(total @ total) ** 0.5, 1e-9)
    return replace(statement, terms=statement.terms.union(*(part.terms for part in parts)), vector=vector)


def items_under(at: int, said: Sequence[Statement], longest: float = LONGEST_LIST) -> list[Statement]:
    """The items of the list that `said[at]` is the heading of."""
    if not said[at].text.endswith(COLONS):
        return []
    last = said[at].span.stop + longest
    return list(takewhile(lambda item: item.span.stop <= last and _is_item(item), said[at + 1 :]))


def _is_item(statement: Statement) -> bool:
    """Not every list has bullets, but then its items are no sentences."""
    is_phrase = len(statement.text) <= 60 and statement.text[-1] not in ".!?。！？:："
    return is_phrase or not statement.span.opens or bool(BULLET.match(statement.text))


def _heading(at: int, said: Sequence[Statement]) -> list[Statement]:
    first = max(at - LONGEST_HANDED_OVER, 0)
    while at > first and _is_item(said[at]):
        at -= 1
        if said[at].text.endswith(COLONS):
            return [said[at]]
    return []


def _antecedents(at: int, said: Sequence[Statement], context: Context) -> Iterator[FramePart]:
    """What a statement depends on, and what that depends on in turn."""
    first = max(at - LONGEST_CHAIN + 1, 0)
    while at > first and _is_dependent(said[at]):
        at -= 1
        yield FramePart(None, said[at])
    if at or not _is_dependent(said[0]):
        return
    before = context("before")[-1:]
    is_answer = bool(before) and (before[0].is_question or said[0].labels.answer >= LIKELY)
    if is_answer or said[0].labels.accept >= LIKELY:
        yield from (FramePart("before", statement) for statement in before)
    if not is_answer or _is_dependent(before[0]):
        yield from (FramePart("previous", statement) for statement in context("previous")[-1:])


def _is_dependent(statement: Statement) -> bool:
    """A clause that tells a fact of its own often only lacks its "I"."""
    labels = statement.labels
    is_own_fact = labels.fact >= LIKELY and not statement.span.opens
    return max(labels.dependent, labels.answer) >= (LIKELY if is_own_fact else MAY_DEPEND)


def _announcement(at: int, said: Sequence[Statement], context: Context) -> list[FramePart]:
    """The words with which a text was handed over. Those of an earlier message count where it reads as such a text."""
    earlier = said[max(at - LONGEST_HANDED_OVER, 0) : at]
    parts = [FramePart(None, statement) for statement in earlier if statement.labels.intro >= LIKELY]
    if not parts and said[at].labels.supposed >= LIKELY:
        parts = [FramePart("announcement", statement) for statement in context("announcement")]
    return sorted(parts, key=lambda part: -part.statement.labels.intro)[:1]


def _retraction(at: int, said: Sequence[Statement], context: Context) -> Iterator[FramePart]:
    following = [FramePart(None, statement) for statement in said[at + 1 : at + 3]]
    following += (FramePart("next", statement) for statement in context("next")[:2])
    yield from (part for part in following if part.statement.labels.retracts >= LIKELY)
