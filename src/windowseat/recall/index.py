"""Scores passages against a query, by keywords and by meaning.

It lives in RAM, so the same code serves a stored archive, one that must not reach the disk, and any
database. A score is a logistic function of the signs below; docs/memory.md says how it was calibrated.
"""

import math
from array import array
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from windowseat.language import keywords
from windowseat.recall.postings import Places, Postings

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]

NONE = -1  # as an index, it lands on the spare zero at the end of each array
LENT = 0.7  # what a keyword is worth to the turns beside it
PRIOR = 20  # unseen passages, so that in a short chat no word looks common
MOST_KEYWORDS = 48
CLEAR_WINNER = 5.0  # a logit
REAVERAGED_AT = 1.1  # times as many vectors; at every batch, a large scope would load in quadratic time


@dataclass(frozen=True)
class Meaning:
    vector: Floats
    unrelated: float  # the cosine that this model gives to texts with nothing in common


class Index:
    def __init__(self) -> None:
        self._postings, self._before = Postings(), array("i")
        self._vectors: Floats = np.zeros((0, 0), np.float32)
        self._embedded = np.zeros(0, bool)
        self._average: Floats = np.zeros(0, np.float32)
        self._averaged = 0  # how many vectors it was taken from
        self._style: Floats = np.zeros(0, np.float32)  # each passage's likeness to the average one

    def __len__(self) -> int:
        return len(self._before)

    def add(self, keywords: bytes, before: int) -> range:
        """Takes one message's packed keywords, and returns the places of its passages."""
        self._postings.add(keywords)
        places = range(len(self._before), len(self._postings.lengths))
        self._before.fromlist([before, *places][:-1])
        return places

    def holding(self, words: Collection[str]) -> list[int]:
        holders = [set(places.tolist()) for places in self._postings.of(words)]
        return sorted(set.intersection(*holders)) if holders else []

    def set_vectors(self, places: list[int], vectors: Floats) -> None:
        """A row of zeros says that the model could not read the passage."""
        if max(places) >= len(self._vectors):
            self._grow(len(self) + len(self) // 8 + 64, vectors.shape[1])
        self._vectors[places] = vectors
        self._embedded[places] = vectors.any(axis=1)
        if (count := max(int(self._embedded.sum()), 1)) > self._averaged * REAVERAGED_AT:
            self._average, self._averaged = self._vectors.sum(axis=0) / np.float32(count), count
            self._style = self._vectors @ self._average
        else:
            self._style[places] = vectors @ self._average

    def _grow(self, size: int, dimensions: int) -> None:
        more = size - len(self._vectors)
        self._vectors = np.pad(self._vectors.reshape(len(self._vectors), dimensions), ((0, more), (0, 0)))
        self._embedded, self._style = np.pad(self._embedded, (0, more)), np.pad(self._style, (0, more))

    def search(self, query: str, meaning: Meaning | None, allowed: Mask, limit: int) -> list[tuple[int, float]]:
        """The best of the allowed passages, with their scores. The others lend nothing and count for nothing."""
        places = np.flatnonzero(allowed)
        if not len(places):
            return []
        before, after = np.append(self._before, NONE), np.full(len(self) + 1, NONE)
        after[before[places]] = places
        after[NONE] = NONE
        matched, covered = self._keyword_signs(query, allowed, before, after)
        logits = 1.6 * matched + 4.3 * covered - 1.1
        if meaning and self._embedded.any():
            embedded, cosine, distinct = self._meaning_signs(meaning, allowed)
            around = (distinct[before] + distinct[before[before]] + distinct[after] + distinct[after[after]]) / 4
            fused = 0.9 * matched + 3.0 * covered + 5.0 * cosine + 4.2 * distinct + 6.0 * around - 2.0
            logits = np.where(embedded, fused, logits)
        lengths = np.array(self._postings.lengths)[places] + 3
        logits = logits[places] + np.log(lengths / lengths.mean()) / 2
        logits -= max(logits.max() - CLEAR_WINNER, 0) / 2  # beside a sure answer, a weak match is less likely one
        scores = 1 / (1 + np.exp(-logits))
        best = np.argpartition(-scores, min(limit, len(scores) - 1))[:limit]
        return sorted(((int(places[at]), float(scores[at])) for at in best), key=lambda hit: (-hit[1], -hit[0]))

    def _keyword_signs(self, query: str, allowed: Mask, before: Places, after: Places) -> tuple[Floats, Floats]:
        """How many rare words' worth each passage matches, and what share of the query that is."""
        count = int(allowed.sum()) + PRIOR
        postings = self._postings.of(sorted(keywords(query)))
        matched, whole = np.zeros(len(self) + 1, np.float32), 0.0
        for hits in sorted((found[allowed[found]] for found in postings), key=len)[:MOST_KEYWORDS]:
            rarity = math.log(count / (max(len(hits), 1) + 0.5)) / math.log(count / 1.5)
            worth = np.zeros_like(matched)
            worth[np.concatenate([before[hits], after[hits], after[after[hits]]])] = LENT * rarity
            worth[hits] = rarity
            matched += worth
            whole += rarity
        return matched, matched / np.float32(whole or 1)

    def _meaning_signs(self, meaning: Meaning, allowed: Mask) -> tuple[Mask, Floats, Floats]:
        """Which passages have a vector, their cosine, and what of it is not owed to the style of the whole chat."""
        size = min(len(self), len(self._vectors))
        embedded = np.zeros(len(self) + 1, bool)
        embedded[:size] = self._embedded[:size] & allowed[:size]
        cosine, distinct = np.zeros((2, len(self) + 1), np.float32)
        cosine[:size] = self._vectors[:size] @ meaning.vector
        distinct[:size] = cosine[:size] - self._style[:size]
        distinct = np.where(embedded, distinct - (distinct[embedded].mean() if embedded.any() else 0), 0)
        spread = np.float32(1 - meaning.unrelated)
        return embedded, (cosine - np.float32(meaning.unrelated)) / spread, distinct / spread
