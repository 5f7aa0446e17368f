"""Cuts the middle out of a story that is one string. Its head stays, since the card is there, and so does its end."""

import hashlib
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from windowseat.tokens import Count

TOKEN = r"(?:<[|｜][^\s<>]{1,40}>|<(?:start|end)_of_turn>)"
SPEAKER = r"(?:#+ )?[^\W\d_a-z][^\n:：.!?]{0,39}[:：]"
TEMPLATES_TURN = re.compile(rf"(?:{TOKEN}\s{{0,2}})+(?:(?:system|user|assistant|model)\b{TOKEN}?)?|\[INST\]")
ROLE = re.compile("user|assistant|model|inst", re.IGNORECASE)  # other tokens may part the files of a repository
SPEAKERS_TURN = re.compile(rf"^{SPEAKER}", re.MULTILINE)
CUE = re.compile(rf"\s*(?:{SPEAKER}\s*)?")
LINE = re.compile(r"^(?=.)", re.MULTILINE)
RULE = re.compile(r"^([*=_-])\1{2,}\s*$", re.MULTILINE)
OFTEN = 3
LONGEST_TOKEN = 16  # characters, on average over a text
LEAST_HEAD, MOST_HEAD = 0.25, 0.6  # of the room
TELLING = 600  # characters, by which a place is known again


class Cut(NamedTuple):
    """The span that is left out."""

    start: int
    stop: int


def turns_in(text: str, stops: Sequence[object]) -> list[int]:
    """Where each begins. Labels that recur make a story if it ends in one, or if its reply is to stop at one."""
    for pattern in (TEMPLATES_TURN, SPEAKERS_TURN):
        labels = [label for label in pattern.finditer(text) if pattern is SPEAKERS_TURN or ROLE.search(label[0])]
        counts = Counter(label[0] for label in labels)
        turns = [label for label in labels if counts[label[0]] >= OFTEN]
        stops_at_one = any(counts[stop.strip()] >= OFTEN for stop in stops if isinstance(stop, str))
        if turns and (pattern is TEMPLATES_TURN or stops_at_one or CUE.fullmatch(text, turns[-1].end())):
            return [turn.start() for turn in turns]
    return []


def lines_in(text: str) -> list[int]:
    return [line.start() for line in LINE.finditer(text)][1:]


def fingerprint(text: str, at: int) -> bytes:
    return hashlib.sha256(text[at : at + TELLING].encode(errors="replace")).digest()


def cut_middle(text: str, turns: Sequence[int], count: Count, room: int, resumed: bytes) -> Cut | None:
    """The end resumes where it did last time, for as long as that fits, so the cache lasts. Then half of it goes.

    None if the head and the last two turns, which are the latest message and the cue, do not fit.
    """
    turns = [at for at in turns if min(at, len(text) - at) < room * LONGEST_TOKEN]  # the rest need not be counted
    *before, total = accumulate(count(text[start:stop]) for start, stop in pairwise([0, *turns, len(text)]))
    last = len(turns) - 2
    for head in (_head(text, turns, before, room), 0):
        if head < last and (left := room - before[head]) >= total - before[last]:
            earliest = max(bisect_left(before, total - left), head + 1)
            known = (at for at in range(earliest, last + 1) if fingerprint(text, turns[at]) == resumed)
            half = min(max(bisect_left(before, total - left // 2), earliest), last)
            return Cut(turns[head], turns[next(known, half)])
    return None


def _head(text: str, turns: Sequence[int], before: Sequence[int], room: int) -> int:
    """A card may hold example dialogue, so the chat begins after the last rule such as `***`, if there is one."""
    latest = bisect_left(before, room * MOST_HEAD)
    rules = [rule.start() for rule in RULE.finditer(text, 0, turns[latest] if latest < len(turns) else 0)]
    return bisect_left(turns, rules[-1]) if rules else bisect_left(before, room * LEAST_HEAD)
