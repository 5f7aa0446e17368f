"""The features by which a user's statements are read again, with what stands around them. A change needs `make fit`."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from windowseat.statements.features import form
from windowseat.statements.networks import Floats
from windowseat.statements.statement import TOPICS, Context, Labels, Statement

WIDTH = len(Labels._fields) + len(TOPICS)
HANDING_OVER = [Labels._fields.index(name) for name in ("intro", "supposed", "job", "story", "ask", "rule", "life")]


def logits_of(said: Sequence[Statement]) -> Floats:
    scores = np.clip(_scores(said), 1e-4, 1 - 1e-4)
    return np.asarray(np.log(scores / (1 - scores)), np.float32)


def features_in_context(said: Sequence[Statement], context: Context, job: float) -> Floats:
    """A row for each statement. `job` is how likely the request's own shape makes it a program's."""
    scores, nothing = _scores(said), np.zeros((1, WIDTH), np.float32)
    previous_statement = np.vstack([nothing, scores[:-1]])
    so_far = np.maximum.accumulate(previous_statement)
    still_to_come = np.maximum.accumulate(np.vstack([scores[1:], nothing])[::-1])[::-1]
    question = context("before")[-1:]
    around = [
        *_highest(question),
        *_highest(context("previous"))[HANDING_OVER],
        *_highest(context("opening"))[HANDING_OVER],
        max((statement.labels.retracts for statement in context("next")), default=0),
        any(statement.is_question for statement in question),
        bool(question),
        math.log(len(said)),
        job,
    ]
    own = [
        [*form(statement.text, by_user=True), at == 0, statement.span.opens, at and said[at - 1].text[-1] in ":："]
        for at, statement in enumerate(said)
    ]
    columns: list[ArrayLike] = [
        logits_of(said) / 6,
        scores,
        own,
        previous_statement,
        so_far,
        still_to_come,
        [around] * len(said),
    ]
    return np.hstack(columns, dtype=np.float32, casting="unsafe")


def _scores(said: Sequence[Statement]) -> Floats:
    return np.array([[*statement.labels, *statement.topics] for statement in said], np.float32).reshape(-1, WIDTH)


def _highest(said: Sequence[Statement]) -> Floats:
    return np.asarray(_scores(said).max(axis=0, initial=0))
