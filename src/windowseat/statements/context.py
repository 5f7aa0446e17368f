"""The features by which a user's statements are read again, in their context. A change needs `make train`."""

import math
from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from operator import attrgetter

import numpy as np

from windowseat.statements.features import form
from windowseat.statements.networks import Floats
from windowseat.statements.statement import TOPICS, Context, Labels, Statement

LABELS = len(Labels._fields)
DEPENDENT, ANSWER, SUPPOSED = map(Labels._fields.index, ("dependent", "answer", "supposed"))
LIFE, FACT = map(Labels._fields.index, ("life", "fact"))
MAY_DEPEND, MOST_REVISED = -1, 1.5  # log-odds
CUES = attrgetter("intro", "supposed", "job", "story", "retracts")
MAY_BE_A_CUE = 0.1
HANDING_OVER = attrgetter("intro", "supposed", "job", "story", "ask", "rule", "life")
NO_SCORES = [0.0] * (LABELS + len(TOPICS))
NOTHING_HANDED_OVER = HANDING_OVER(Labels())


def logits_of(said: Sequence[Statement]) -> Floats:
    return _logits(_scores(said))


def revised_logits(said: Sequence[Statement], revisions: Floats, may_be_doubted: Sequence[bool]) -> Floats:
    """The statements' logits, with what their context adds, within three limits.

    A "she" needs its frame wherever it stands. Words that need none, and tell nothing alone, tell little beside a fact.
    And what is plainly told is hardly doubted without a cue.
    """
    logits = logits_of(said)
    revised = logits + revisions
    revised[:, DEPENDENT] = np.maximum(revised[:, DEPENDENT], logits[:, DEPENDENT])
    stands_alone = np.maximum(revised[:, DEPENDENT], revised[:, ANSWER]) < MAY_DEPEND
    most_gained = np.where(stands_alone, MOST_REVISED, np.inf)
    most_doubted = np.where(may_be_doubted, np.inf, MOST_REVISED)
    for claim in (LIFE, FACT):
        revised[:, claim] = logits[:, claim] + revisions[:, claim].clip(-most_doubted, most_gained)
    revised[:, SUPPOSED] = logits[:, SUPPOSED] + np.minimum(revisions[:, SUPPOSED], most_doubted)
    return revised


def has_cue_for_doubt(said: Sequence[Statement], context: Context, job: float) -> bool:
    """Whether anything in or around a message speaks of a handed-over text, a story, a joke or a program's job."""
    around = [*said, *context("before"), *context("previous"), *context("opening"), *context("next")]
    return max(job, *(max(CUES(statement.labels)) for statement in around)) >= MAY_BE_A_CUE


def features_in_context(messages: Sequence[tuple[Sequence[Statement], Context, float]]) -> Floats:
    """A row for each statement of these messages, none of which is empty.

    Each comes with its context, and with how likely its request's own shape makes it a program's job.
    """
    sizes = [len(said) for said, _, _ in messages]
    scores = _scores([statement for said, _, _ in messages for statement in said])
    previous_statement, so_far, still_to_come = np.zeros((3, *scores.shape), np.float32)
    for start, stop in pairwise(accumulate(sizes, initial=0)):
        but_last, but_first = slice(start, stop - 1), slice(start + 1, stop)
        previous_statement[but_first] = scores[but_last]
        so_far[but_first] = np.maximum.accumulate(scores[but_last])
        still_to_come[but_last] = np.maximum.accumulate(scores[but_first][::-1])[::-1]
    own = np.array([_own(said, at) for said, _, _ in messages for at in range(len(said))], np.float32)
    around = np.array([_around(*message) for message in messages], np.float32).repeat(sizes, axis=0)
    return np.hstack([_logits(scores) / 6, scores, own, previous_statement, so_far, still_to_come, around])


def _own(said: Sequence[Statement], at: int) -> list[float]:
    follows_a_colon = at > 0 and said[at - 1].text[-1] in ":："
    return [*form(said[at].text, True), at == 0, said[at].span.opens, follows_a_colon]


def _around(said: Sequence[Statement], context: Context, job: float) -> list[float]:
    before = context("before")
    return [
        *([*before[-1].labels, *before[-1].topics.tolist()] if before else NO_SCORES),
        *_handed_over(context("previous")),
        *_handed_over(context("opening")),
        max((statement.labels.retracts for statement in context("next")), default=0),
        bool(before) and before[-1].is_question,
        bool(before),
        math.log(len(said)),
        job,
    ]


def _handed_over(said: Sequence[Statement]) -> list[float]:
    """The highest score in a message of each label that may reach into later messages."""
    rows = [HANDING_OVER(statement.labels) for statement in said]
    return list(map(max, zip(NOTHING_HANDED_OVER, *rows, strict=True)))


def _scores(said: Sequence[Statement]) -> Floats:
    labels = np.fromiter(chain.from_iterable(statement.labels for statement in said), np.float32)
    topics = np.array([statement.topics for statement in said], np.float32)
    return np.hstack([labels.reshape(-1, LABELS), topics])


def _logits(scores: Floats) -> Floats:
    scores = scores.clip(1e-4, 1 - 1e-4)
    return np.asarray(np.log(scores / (1 - scores)), np.float32)
