"""Finds passwords, keys and card numbers, and masks them. A secret shows by its form, or by a cue word near it."""

import re
from collections.abc import Collection, Iterable

from windowseat.language.composed import composed, composed_with_places
from windowseat.language.secret_cues import announced, answered
from windowseat.language.secret_forms import known_by_form
from windowseat.language.secret_words import LETTER_OR_DIGIT
from windowseat.language.secret_words import MASK as MASK
from windowseat.language.sentences import Range

MASKED = re.compile(f"{MASK}{{3,}}")  # where a secret stood
MOST_REPEATED = 100  # secrets of one text whose repeats are sought, which keeps the time linear


def secrets_in(text: str, asked: str = "") -> list[Range]:
    """Where the secret values stand, in order. `asked` is the message before, which may have asked for one."""
    read, places = composed_with_places(text)
    found = [*known_by_form(read), *announced(read), *answered(read, composed(asked))]
    found = [(places[start], places[stop]) for start, stop in found if read[start:stop].strip(MASK)]
    if not found:
        return []
    return _merged(found + _repeats(text, {text[start:stop] for start, stop in found[:MOST_REPEATED]}))


def masked(text: str, asked: str = "", known: Collection[str] = ()) -> str:
    """The text with a `MASK` for each character of its secrets, and of each repeat of a `known` one."""
    # A mask can change how its neighbours read, so this goes on until masking again would change nothing.
    while spans := secrets_in(text, asked) + _repeats(text, known):
        characters = list(text)
        for start, stop in spans:
            characters[start:stop] = MASK * (stop - start)
        text = "".join(characters)
    return text


def _repeats(text: str, values: Iterable[str]) -> list[Range]:
    return [
        match.span()
        for value in values
        if value in text and value.strip(MASK + " ")
        for match in re.finditer(f"(?<!{LETTER_OR_DIGIT}){re.escape(value)}(?!{LETTER_OR_DIGIT})", text)
    ]


def _merged(spans: Iterable[Range]) -> list[Range]:
    merged: list[Range] = []
    for start, stop in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(stop, merged[-1][1])
        else:
            merged.append((start, stop))
    return merged
