"""Scores passages against a query, by keywords and by meaning.

A passage is what is recalled as one: a short message, or a sentence of a long one. Keywords and vectors belong to
its statements. The index lives in RAM, so the same code serves a stored archive, one that must not reach the disk,
and any database.
"""

import json
import math
from array import array
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from windowseat.language.words import query_terms
from windowseat.recall.postings import Postings
from windowseat.recall.vectors import Mask, QueryVector, VectorTable
from windowseat.statements.networks import Floats, Network, sigmoid
from windowseat.statements.packed import Packed

Places = NDArray[np.intp]

NONE = -1  # as an index, it lands on the spare zero at the end of each array
SHORT_MESSAGE, SHORTEST_PASSAGE = 500, 50  # characters
LENT = 0.7  # what a keyword is worth to the passages beside it
PRIOR = 20  # unseen passages, so that in a short chat no word looks common
MOST_KEYWORDS = 48
SHORTLIST = 300
NEARBY = 6  # passages on either side, which are likely of the same talk


@dataclass(frozen=True)
class Query:
    """What is searched for, and for each passage, what speaks for it apart from its words."""

    text: str
    meaning: QueryVector | None
    looks_back: float  # how likely the query is to point at earlier talk
    worth: Floats  # how likely each passage is to tell of the user's life
    prior: Floats  # log-odds that are added to each


@dataclass(frozen=True)
class Features:
    """What speaks for each passage on a query's shortlist, one row each."""

    passages: Places
    by_keywords: Floats
    by_meaning: Floats  # with the same columns first
    has_vector: Mask


class Index:
    """Statements and passages are numbered in the order in which they were added."""

    def __init__(self) -> None:
        self.postings, self.vectors = Postings(), VectorTable()
        # For each statement:
        self.starts, self.stops, self.passage_of = array("I"), array("I"), array("i")
        # For each passage:
        self.entry_of, self._by_user = array("i"), array("b")
        self._firsts = array("i")  # its first statement
        self._before = array("i")  # the passage before it in its chat
        self._keywords = array("i")  # how many it has
        self._is_part = array("b")  # of a long message

    def add(self, packed: Packed, message: int, by_user: bool, before: int) -> range:
        """Takes one message, and the passage before it. Returns the numbers of its statements."""
        numbers = range(len(self.starts), len(self.starts) + len(packed.starts))
        is_long = bool(numbers) and packed.stops[-1] > SHORT_MESSAGE
        opened = None  # where the current passage starts
        for number, start, opens, count in zip(
            numbers, packed.starts, packed.opens, packed.keyword_counts, strict=True
        ):
            if opened is None or (is_long and opens and start - opened >= SHORTEST_PASSAGE):
                self._before.append(before if opened is None else len(self._firsts) - 1)
                self._firsts.append(number)
                self.entry_of.append(message)
                self._by_user.append(by_user)
                self._is_part.append(is_long)
                self._keywords.append(0)
                opened = start
            self._keywords[-1] += count
            self.passage_of.append(len(self._firsts) - 1)
        self.starts += packed.starts
        self.stops += packed.stops
        self.postings.add(packed, numbers)
        return numbers

    def statements_of(self, passage: int) -> range:
        is_last = passage + 1 == len(self._firsts)
        return range(self._firsts[passage], len(self.starts) if is_last else self._firsts[passage + 1])

    @property
    def by_user(self) -> Floats:
        return np.array(self._by_user, np.float32)

    def search(self, query: Query, allowed: Mask) -> list[tuple[int, float]]:
        """The best of the allowed passages, each with how likely it is to help. The others count for nothing."""
        if not allowed.any():
            return []
        features = self.features(query, allowed)
        logits = _score("keywords").logits(features.by_keywords)
        if features.has_vector.any():
            logits = np.where(features.has_vector[:, None], _score("meaning").logits(features.by_meaning), logits)
        hits = zip(
            features.passages.tolist(), sigmoid(logits[:, 0] + query.prior[features.passages]).tolist(), strict=True
        )
        return sorted(hits, key=lambda hit: (-hit[1], -hit[0]))

    def features(self, query: Query, allowed: Mask) -> Features:
        places, count = np.flatnonzero(allowed), len(allowed)
        before = np.append(self._before, NONE)
        after = np.full(count + 1, NONE)
        after[before[places]] = places
        after[NONE] = NONE
        own, matched, whole = self._keyword_features(query.text, allowed, before, after)
        has_vector, similarity = self._meaning_features(query.meaning, allowed)
        by_user, is_part = self.by_user, np.array(self._is_part, np.float32)
        share = matched / whole
        worth, prior = query.worth, query.prior

        places = places[(matched[places] > 0) | has_vector[places] | (prior[places] > 0)]
        rough = (share + 3 * similarity + similarity[before])[places]
        rough += (worth + prior / 3 - is_part * (1 - by_user) / 2)[places]
        at = places[np.argpartition(-rough, SHORTLIST)[:SHORTLIST]] if len(places) > SHORTLIST else places
        nearby = np.clip(at[:, None] + np.arange(-NEARBY, NEARBY + 1), 0, count)
        length = np.log1p(np.array(self._keywords)[at])
        keywords = [
            length <= np.log(2),
            length,
            np.log1p(matched[at]),
            share[at],
            own[at] / whole,
            np.full(len(at), share.max()),
            share[nearby].max(axis=1),
            by_user[at],
            by_user[at] * is_part[at],
            (1 - by_user[at]) * is_part[at],
            (1 - by_user[at]) * query.looks_back,
            worth[at],
        ]
        meanings = [
            similarity[at],
            similarity[at] * worth[at],
            similarity[before[at]],
            similarity[before[before[at]]],
            similarity[after[at]],
            similarity[nearby].max(axis=1),
            np.full(len(at), similarity.max()),
        ]
        return Features(at, np.column_stack(keywords), np.column_stack([*keywords, *meanings]), has_vector[at])

    def _keyword_features(
        self, query: str, allowed: Mask, before: Places, after: Places
    ) -> tuple[Floats, Floats, float]:
        """In rare words' worth: what each passage matches, alone and with its neighbours' help, and the whole query."""
        count = int(allowed.sum()) + PRIOR
        passage_of = np.array(self.passage_of)
        holders = (_distinct(passage_of.take(statements)) for statements in self.postings.of(query_terms(query)))
        own, matched = np.zeros((2, len(allowed) + 1), np.float32)
        whole = 0.0
        for hits in sorted((found[allowed[found]] for found in holders), key=len)[:MOST_KEYWORDS]:
            rarity = math.log(count / (max(len(hits), 1) + 0.5)) / math.log(count / 1.5)
            matched[np.concatenate([hits, before[hits], after[hits], after[after[hits]]])] += LENT * rarity  # once each
            matched[hits] += (1 - LENT) * rarity
            own[hits] += rarity
            whole += rarity
        return own, matched, whole or 1

    def _meaning_features(self, meaning: QueryVector | None, allowed: Mask) -> tuple[Mask, Floats]:
        """Which passages have a vector, and how similar each one's best statement is to the query."""
        has_vector, similarity = np.zeros(len(allowed) + 1, bool), np.zeros(len(allowed) + 1, np.float32)
        if meaning:
            firsts = np.array(self._firsts)
            filled, of_statements = self.vectors.similarity(meaning, len(self.starts))
            has_vector[:-1] = np.logical_or.reduceat(filled, firsts) & allowed
            similarity[:-1] = np.maximum.reduceat(of_statements, firsts)
        similarity[~has_vector] = 0
        return has_vector, similarity


def _distinct(ordered: NDArray[np.int32]) -> NDArray[np.int32]:
    """Ten times as quick as `np.unique`, which cannot know that they are in order."""
    return ordered[np.diff(ordered, prepend=NONE) > 0]


@cache
def _score(name: str) -> Network:
    """`make train` makes these."""
    layers = json.loads(files(__package__).joinpath("score.json").read_bytes())[name]
    return Network([np.array(layer, np.float32) for layer in layers])
