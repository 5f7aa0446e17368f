"""Finds where one thought ends and the next begins, in dictated or hurried text that has no full stops.

A linear model weighs the words on both sides of each space. `make train` makes its weights.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from itertools import pairwise

from windowseat.language.sentences import Range

WEIGHTS = files(__package__) / "run_ons.json"
WORD = re.compile(r"\S+")
SHORTEST_RUN_ON, SHORTEST_PART = 50, 16  # bytes
SURE = 0.5  # log-odds. A thought that is cut in two may lose its meaning, and two that stay joined only take room.


def thought_ranges(text: str, start: int, stop: int, weights: Mapping[str, float] | None = None) -> Iterator[Range]:
    """Parts a sentence, unless its writer has punctuated it."""
    if not is_run_on(text[start:stop]):
        yield start, stop
        return
    weights = weights or _trained_weights()
    found = list(WORD.finditer(text, start, stop))
    words = [word[0].lower() for word in found]
    scores = {
        found[at].start(): sum(weights.get(name, 0) for name in features_at(words, at))
        for at in range(1, len(words))
        if not words[at - 1].endswith(".")
    }
    cuts = [start, stop]
    for place in sorted((place for place in scores if scores[place] >= SURE), key=lambda place: -scores[place]):
        if all(_size(text[min(place, cut) : max(place, cut)]) >= SHORTEST_PART for cut in cuts):
            cuts.append(place)
    cuts.sort()
    yield from pairwise(cuts)


def is_run_on(sentence: str) -> bool:
    is_punctuated = sentence.endswith((".", "。")) or (sentence[:1].isupper() and sentence.endswith(("!", "?", ":")))
    return _size(sentence) >= SHORTEST_RUN_ON and not is_punctuated


def features_at(words: Sequence[str], at: int) -> list[str]:
    """Of the space before `words[at]`."""
    second_last, last, first, second = (words[n] if 0 <= n < len(words) else "" for n in range(at - 2, at + 2))
    return [
        "",
        f"{last}|",
        f"|{first}",
        f"{last}|{first}",
        f"{second_last} {last}|",
        f"|{first} {second}",
        f"{second_last} _|",
        f"|_ {second}",
        *(f"-{last[-size:]}|" for size in (1, 2, 3)),
        f"|{first[:2]}-",
        f"|-{first[-2:]}",
        f"-{last[-1:]}|-{first[-1:]}",
    ]


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


@cache
def _trained_weights() -> dict[str, float]:
    return dict(json.loads(WEIGHTS.read_bytes()))
