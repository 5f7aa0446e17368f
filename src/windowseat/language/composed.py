"""Reads decomposed accents and Hangul, as macOS writes them, like their composed forms.

A message is stored and hashed as it came, and what was forgotten of it is known by place. So only its
reading is composed.
"""

from collections.abc import Sequence
from itertools import pairwise
from unicodedata import category, is_normalized, normalize


def composed(text: str) -> str:
    return normalize("NFC", text)


def composed_with_places(text: str) -> tuple[str, Sequence[int]]:
    """The composed text, and for each place in it, its end too, the same place in `text`."""
    if is_normalized("NFC", text):
        return text, range(len(text) + 1)
    starts = [at for at, character in enumerate(text) if not (at and _joins(character))]
    letters = []
    places: list[int] = []
    for start, stop in pairwise([*starts, len(text)]):
        letters.append(min(composed(text[start:stop]), text[start:stop], key=len))  # a few would grow
        places += range(start, start + len(letters[-1]))
    return "".join(letters), [*places, len(text)]


def _joins(character: str) -> bool:
    """A mark, or the vowel or last consonant of a Hangul syllable."""
    return category(character).startswith("M") or "\u1160" <= character <= "\u11ff"
