"""Finds listed words however they were typed: in any case, with or without accents, in full or half width."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import groupby

JOINED = "\u3040-\u30ff\u4e00-\u9fff가-힣"  # kana, Han and Hangul, where no space need stand between two words

_LETTERS = [*range(0x530), *range(0xFF01, 0xFF5F)]  # Latin, Greek and Cyrillic, and ASCII in full width
_PLAIN = {code: unicodedata.normalize("NFKD", chr(code))[0].lower() for code in _LETTERS}
_PLAIN |= str.maketrans({"ı": "i", "’": "'", "\u3000": " "})


def folded(text: str) -> str:
    """The text in lower case and without accents. Each character keeps its place."""
    return text.lower() if text.isascii() else text.translate(_PLAIN)


def entries(listed: str) -> list[str]:
    """The folded entries of a word list, which commas part."""
    return [entry.strip() for entry in folded(listed).split(",") if entry]


def any_of(words: Iterable[str], space: str = " ") -> str:
    """A pattern for the longest of these words, with the pattern `space` for each space.

    It is a trie, because `re` would try a flat list word by word at every character.
    """
    ordered = sorted(set(words))
    branches = [
        (space if first == " " else re.escape(first)) + any_of((word[1:] for word in group), space)
        for first, group in groupby(filter(None, ordered), key=lambda word: word[0])
    ]
    if "" in ordered:
        return f"(?:{'|'.join(branches)})?" if branches else ""
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"
