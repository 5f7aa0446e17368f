"""The name that a text is about."""

import re
from collections.abc import Iterator
from itertools import groupby

from windowseat.language.words import terms

TOKEN = re.compile(r"\w+(?:-\w+)*|[^ ]")
LONGEST_NAME = 40  # characters


def main_name(text: str) -> str:
    """The most frequent, and of equals the first. A line that is repeated is a heading, and counts once."""
    tokens = TOKEN.findall("\n".join(dict.fromkeys(text.splitlines())))
    spaced = f" {'  '.join(tokens)} "
    ranks = {}
    for words, is_in_sentence in _runs(tokens):
        name = " ".join(words)
        count = spaced.count(f" {'  '.join(words)} ")
        if 1 < len(name) <= LONGEST_NAME and (is_in_sentence or terms(name)):
            ranks[name] = count, is_in_sentence or count > 1  # any word is capitalised where it opens a sentence
    return max(ranks, key=ranks.__getitem__, default="")


def _runs(tokens: list[str]) -> Iterator[tuple[list[str], bool]]:
    """Of capitalised words. In a script without capitals, of words that stand amid a script that has them."""
    common = {token for token in tokens if token.islower()}
    before = ""
    for is_name, group in groupby(tokens, lambda token: token[0].isalpha() and not token[0].islower()):
        run = list(group)
        if is_name and (before.islower() or (run[0][0].isupper() and run[0].lower() not in common)):
            yield run, before.islower()
        before = run[-1]
