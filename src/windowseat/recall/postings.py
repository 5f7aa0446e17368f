"""Which passages hold which keywords.

The keywords' hashes lie in one flat array, passage after passage, and a query scans it. There is nothing
to build, so a stored scope loads at the speed of copying.
"""

from array import array
from collections.abc import Iterable, Sequence
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from windowseat.language import keywords
from windowseat.language.cues import LANGUAGES, STOPWORDS

Places = NDArray[np.intp]

SCANNED_AT_ONCE = 1 << 16  # so that a scan stays in the processor's cache
_SAMPLE = " ".join(["readFile's puppies, 3 tried 备用钥匙", *(line for tongue in LANGUAGES for line in tongue.probes)])
RECIPE = crc32(repr((sorted(keywords(_SAMPLE)), sorted(STOPWORDS))).encode())  # changes with what a keyword is


def pack(passages: Sequence[str]) -> bytes:
    """The recipe, the number of passages, each one's number of keywords, and all the keywords."""
    words = [sorted(map(_hash, keywords(passage))) for passage in passages]
    return array("I", [RECIPE, len(words), *map(len, words), *(word for some in words for word in some)]).tobytes()


def is_current(packed: bytes) -> bool:
    return packed.startswith(array("I", [RECIPE]).tobytes())


class Postings:
    def __init__(self) -> None:
        self.lengths, self._words = array("I"), array("I")

    def add(self, packed: bytes) -> None:
        numbers = array("I", packed)
        self.lengths += numbers[2 : 2 + numbers[1]]
        self._words += numbers[2 + numbers[1] :]

    def of(self, words: Iterable[str]) -> list[Places]:
        """For each word, the passages that hold it."""
        hashes, stored = np.array([_hash(word) for word in words], np.uint32), np.frombuffer(self._words, np.uint32)
        sieve = np.zeros(1 << 16, bool)
        sieve[hashes >> 16] = True
        starts = range(0, len(stored) + 1, SCANNED_AT_ONCE)
        near = np.concatenate([np.flatnonzero(sieve.take(stored[n : n + SCANNED_AT_ONCE] >> 16)) + n for n in starts])
        found, ends = stored[near], np.cumsum(self.lengths, dtype=np.intp)
        return [np.searchsorted(ends, near[found == wanted], side="right") for wanted in hashes]


def _hash(word: str) -> int:
    return crc32(word.encode())
