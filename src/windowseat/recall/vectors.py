"""The statements' vectors, and their similarity to a query."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from windowseat.statements.networks import Floats
from windowseat.store.records import STORED_FLOAT

Mask = NDArray[np.bool_]

FEWEST, SAMPLE = 64, 4000  # vectors, from which a scope's common directions are told
PRIOR, RIDGE = 400, 0.7  # so that a short chat's few topics do not count as common
ESTIMATED_AGAIN_AT = 1.5  # times as many vectors; at every batch, a large scope would load in quadratic time
UNWHITENED = 0.6  # brings a plain cosine to the same scale


@dataclass(frozen=True)
class QueryVector:
    """What the embedding model makes of a query."""

    vector: Floats
    unrelated: float  # the cosine that this model gives to texts with nothing in common


def as_stored(vector: Floats) -> bytes:
    return vector.astype(STORED_FLOAT).tobytes()


def from_stored(data: bytes) -> Floats:
    return np.frombuffer(data, STORED_FLOAT).astype(np.float32)


class VectorTable:
    """One row for each statement. A row of zeros has no vector yet, or the model could not read it.

    Much of a vector is owed to what the whole chat shares: its tone, its names, its one topic. So similarity is
    taken after whitening, in which a direction counts for less the more statements have it.
    """

    def __init__(self) -> None:
        self.rows: Floats = np.zeros((0, 0), np.float32)
        self._filled = np.zeros(0, bool)
        self._whitening: Floats | None = None
        self._estimated = 0  # from how many vectors

    def put(self, numbers: list[int], vectors: Floats) -> None:
        if (last := max(numbers)) >= len(self.rows):
            more = last + last // 8 + 64 - len(self.rows)
            self.rows = np.pad(self.rows.reshape(len(self.rows), vectors.shape[1]), ((0, more), (0, 0)))
            self._filled = np.pad(self._filled, (0, more))
        self.rows[numbers] = vectors
        self._filled[numbers] = vectors.any(axis=1)
        count = int(self._filled.sum())
        if count >= max(self._estimated * ESTIMATED_AGAIN_AT, FEWEST):
            sample = np.flatnonzero(self._filled)[:: math.ceil(count / SAMPLE)]
            self._whitening = _whitening(self.rows[sample])
            self._estimated = count

    def similarity(self, meaning: QueryVector, count: int) -> tuple[Mask, Floats]:
        """For `count` rows: which have a vector, and about its cosine with the query."""
        filled, similarity = np.zeros(count, bool), np.zeros(count, np.float32)
        size = min(count, len(self.rows))
        filled[:size] = self._filled[:size]
        if self._whitening is not None:
            query = self._whitening @ meaning.vector
            similarity[:size] = self.rows[:size] @ query / max(float(query @ meaning.vector), 1e-9) ** 0.5
        elif size:
            cosine = self.rows[:size] @ meaning.vector
            similarity[:size] = (cosine - meaning.unrelated) / (1 - meaning.unrelated) * UNWHITENED
        return filled, similarity


def _whitening(sample: Floats) -> Floats:
    """The inverse of the second moments, scaled so that the usual vector has length one under it."""
    count, dimensions = sample.shape
    moments = sample.T @ sample
    inverse = np.linalg.inv(moments / (count + PRIOR) + np.eye(dimensions, dtype=np.float32) * (RIDGE / dimensions))
    return np.asarray(inverse / ((inverse * moments).sum() / count), np.float32)
