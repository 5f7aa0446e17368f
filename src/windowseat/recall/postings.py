"""Which statements hold which keywords.

The keywords' hashes lie in one flat array, statement after statement, and a query scans it. There is nothing
to build, so a stored scope loads at the speed of copying.
"""

from array import array
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from windowseat.statements.packed import Packed, keyword_hash

Places = NDArray[np.intp]

SCANNED_AT_ONCE = 1 << 16  # so that a scan stays in the processor's cache


class Postings:
    """The keywords of all statements."""

    def __init__(self) -> None:
        self._counts, self._keywords = array("I"), array("I")

    def add(self, packed: Packed) -> None:
        self._counts += packed.keyword_counts
        self._keywords += packed.keywords

    def of(self, words: Sequence[Collection[str]]) -> list[Places]:
        """For each word, the statements that hold one of its forms."""
        hashes = [np.array([keyword_hash(form) for form in forms], np.uint32) for forms in words]
        stored, sieve = np.frombuffer(self._keywords, np.uint32), np.zeros(1 << 16, bool)
        for forms in hashes:
            sieve[forms >> 16] = True
        starts = range(0, len(stored) + 1, SCANNED_AT_ONCE)
        near = np.concatenate([np.flatnonzero(sieve.take(stored[n : n + SCANNED_AT_ONCE] >> 16)) + n for n in starts])
        found, ends = stored[near], np.cumsum(self._counts, dtype=np.intp)
        return [np.searchsorted(ends, near[(found[:, None] == forms).any(axis=1)], side="right") for forms in hashes]
