"""A token count without a vocabulary: high at first, then corrected by what the server reports."""

import math
import re
from functools import lru_cache

from windowseat.memo import memoized
from windowseat.tokens.meter import by_sample

# One match is about one token of a small English vocabulary.
ASCII_PIECE = re.compile(r"[A-Z]?[a-z]{1,4}|[A-Z]{1,2}| {2,4}| (?=\d)|[^A-Za-z \x80-\U0010ffff]")
NOISE = re.compile(r"[A-Za-z0-9+/]{24,}")  # base64, hashes, DNA
LATIN_WORD = re.compile(r"(?<!\S)[a-z\xdf-\u024f\u0300-\u036f\u1e00-\u1eff]+(?=[.,!?]?(?:\s|$))")
# About a third of the words of English prose are spelt like this, and few in any other language.
ENGLISH_SPELLING = re.compile(
    r"(?:th[aeio]|wh|you)[a-z]*|[a-z]+(?:ing|ed|ly|ght|ould|tions?)"
    r"|and|are|but|can|for|has|have|is|it|my|not|of|was|will|with"
)
FOREIGN_FACTOR = 1.8

# Tokens a character, in the least efficient vocabularies in use. At worst each byte is a token.
SCRIPTS = {
    re.compile(r"[\u0080-\u024f\u0370-\u052f]"): 1.3,  # accented Latin, Greek, Cyrillic
    re.compile(r"[\u0250-\u036f\u0530-\u07ff]"): 2.0,  # Hebrew, Arabic and the other two-byte scripts
    re.compile(r"[\u3000-\u30ff\u4e00-\u9fff]"): 2.5,  # kana and Han
    re.compile(r"[\u0800-\u2fff\u3100-\u4dff\ua000-\uffff]"): 3.2,  # Hangul and the rest, with their spaces
    re.compile(r"[\U00010000-\U0010ffff]"): 4.5,  # emoji
}
MARGIN = 1.05
LEAST_FACTOR, MOST_FACTOR = 0.2, 3.0


@memoized
def _by_script(text: str) -> tuple[float, ...]:
    plain = len(ASCII_PIECE.findall(text)) + sum(map(len, NOISE.findall(text))) * 0.35
    others = () if text.isascii() else (cost * len(script.findall(text)) for script, cost in SCRIPTS.items())
    return (0, plain * FOREIGN_FACTOR, *others) if _is_foreign_prose(text) else (plain, 0, *others)


def _is_foreign_prose(text: str) -> bool:
    """An English vocabulary cuts Polish or Swahili into much smaller pieces."""
    words = LATIN_WORD.findall(text[:2000].lower())
    is_prose = len(words) >= 5 and 2 * sum(map(len, words)) > min(len(text), 2000)
    return is_prose and 7 * sum(map(_looks_english, words)) < len(words)


@lru_cache(maxsize=1 << 14)
def _looks_english(word: str) -> bool:
    return bool(ENGLISH_SPELLING.fullmatch(word))


class Estimate:
    """Counts a text by its scripts, with a factor for each that is learned for one model."""

    def __init__(self) -> None:
        self._factors = [1.0] * (2 + len(SCRIPTS))

    def __call__(self, text: str) -> int:
        return by_sample(self._count, text)

    def _count(self, text: str) -> int:
        return math.ceil(sum(self._shares(text)))

    def correct(self, text: str, actual: int) -> None:
        """Each script takes the correction by its share of `text`, so English teaches nothing about Korean."""
        shares = self._shares(text)
        if total := sum(shares):
            error = actual * MARGIN / total - 1
            pace = 1.0 if error > 0 else 0.5  # counting low is the fault that hurts
            for script, share in enumerate(shares):
                factor = self._factors[script] * (1 + pace * error * share / total)
                self._factors[script] = min(max(factor, LEAST_FACTOR), MOST_FACTOR)

    def _shares(self, text: str) -> list[float]:
        return [tokens * factor for tokens, factor in zip(_by_script(text), self._factors, strict=False)]
