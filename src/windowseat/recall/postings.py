"""Which statements hold which keywords.

The keywords' hashes lie in one flat array, statement after statement, and a query scans it. There is nothing
to build, so a stored scope loads at the speed of copying.
"""

from array import array
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from windowseat.statements.packed import Packed, keyword_hash

SCANNED_AT_ONCE = 1 << 16  # so that a scan stays in the processor's cache


class Postings:
    """The keywords of all statements."""

    def __init__(self) -> None:
        self._keywords = array("I")
        self._statements = array("i")  # the number of each one's statement

    def add(self, packed: Packed, numbers: range) -> None:
        self._keywords += packed.keywords
        for number, count in zip(numbers, packed.keyword_counts, strict=True):
            self._statements.extend([number] * count)

    def of(self, words: Sequence[Collection[str]]) -> list[NDArray[np.int32]]:
        """For each word, the statements that hold one of its forms."""
        hashes = [np.array([keyword_hash(form) for form in forms], np.uint32) for forms in words]
        sieve = np.zeros(1 << 16, bool)  # of the hashes' upper halves, so that one scan serves all words
        for forms in hashes:
            sieve[forms >> 16] = True
        stored = np.frombuffer(self._keywords, np.uint32)
        starts = range(0, len(stored) + 1, SCANNED_AT_ONCE)
        near = np.concatenate([np.flatnonzero(sieve.take(stored[n : n + SCANNED_AT_ONCE] >> 16)) + n for n in starts])
        keywords, statements = stored[near], np.frombuffer(self._statements, np.int32)[near]
        return [statements[np.isin(keywords, forms)] for forms in hashes]
