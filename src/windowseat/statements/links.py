"""A link says that a later statement probably changes, ends or repeats an earlier one.

A link is a guess, so it never takes a statement away. The earlier one is shown only with the later one, and is the
first to go when room is short. A wrong link thus costs a few tokens, and the bar for making one can be low.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping
from itertools import islice
from typing import Generic, TypeVar

import numpy as np

from windowseat.statements.networks import Floats
from windowseat.statements.reader import Relation
from windowseat.statements.statement import LIKELY, Statement

K = TypeVar("K", bound=Hashable)

COMPARED, COMPARED_BY_WORDS = 16, 4  # of a statement's nearest neighbours. Without its vector, few are near.
MOST_LINKS = 5
LINKED = 0.12  # how likely a link must be
SHARED_WORDS = 0.6  # what they count for, beside a cosine


class Neighbours(Generic[K]):
    """An index that finds the statements most like a given one, by their words and their vectors."""

    def __init__(self) -> None:
        self._keys: list[K] = []
        self._rows: dict[K, int] = {}
        self._holders: defaultdict[str, set[int]] = defaultdict(set)
        self._vectors: Floats = np.zeros((0, 0), np.float32)

    def add(self, key: K, subjects: Collection[str], vector: Floats | None) -> None:
        """A key that is there already gains any new subjects, and its vector."""
        if key not in self._rows:
            self._rows[key] = len(self._keys)
            self._keys.append(key)
        row = self._rows[key]
        for subject in subjects:
            self._holders[subject].add(row)
        if vector is not None:
            held = len(self._vectors)
            if row >= held:
                self._vectors = np.pad(self._vectors.reshape(held, len(vector)), ((0, 2 * row + 16 - held), (0, 0)))
            self._vectors[row] = vector

    def nearest(
        self, statement: Statement, is_wanted: Callable[[K], bool] = lambda _: True, most: int | None = None
    ) -> list[K]:
        """The keys of the most similar statements, the best first, and of equals the latest."""
        if most is None:
            most = COMPARED_BY_WORDS if statement.vector is None else COMPARED
        count = len(self._keys)
        similarity, whole = np.zeros(count, np.float32), 0.0
        for subject in subjects_of(statement):
            holders = list(self._holders.get(subject, ()))
            rarity = math.log(1 + (count + 20) / (len(holders) + 1))
            similarity[holders] += rarity
            whole += rarity**2
        similarity *= SHARED_WORDS / math.sqrt(whole or 1)
        if statement.vector is not None and len(self._vectors):
            cosines = self._vectors[:count] @ statement.vector
            similarity[: len(cosines)] += cosines
        ranked = (self._keys[row] for row in np.argsort(similarity, kind="stable")[::-1] if similarity[row] > 0)
        return list(islice(filter(is_wanted, ranked), most))


def subjects_of(statement: Statement) -> frozenset[str]:
    """Its terms, and the topic of a fact: two homes may be told with no word in common."""
    return statement.terms | {f"#{statement.topic}"} if statement.labels.fact >= LIKELY else statement.terms


def likeliest(relations: Mapping[K, Relation]) -> dict[K, Relation]:
    """Of a statement's relations to its neighbours, the few that make links."""
    linked = [key for key, relation in relations.items() if max(relation) >= LINKED]
    linked.sort(key=lambda key: -sum(relations[key]))
    return {key: relations[key] for key in linked[:MOST_LINKS]}
