"""What the trained models see. A change here needs `make train`."""

import math
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby, pairwise, takewhile
from operator import attrgetter, eq
from typing import NamedTuple

from windowseat.language import identifiers, terms
from windowseat.statements.statement import ONE_VALUE, TOPICS, Statement

TOKEN = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]{1,16}|[^\W\u3040-\u30ff\u4e00-\u9fff]{1,24}|[^\w\s]")
DIGITS = re.compile(r"\d+")
NAME = re.compile(r"(?<=[^\W\dA-Z] )[A-ZÀ-ÞА-Я][^\W\d]{2,}(?![,!])\b")
UNSPACED = re.compile(r"[\u3040-\u309f\u4e00-\u9fff]|[\u30a0-\u30ff]+")
MARKED = "\t"  # between a mark and the token whose grams all bear it
HELD = 1024  # texts, since each is read several times in a row
TELLING = attrgetter(  # the labels that bear on a note's worth
    *"keep fact rule decision todo reversal ask life plan remember done event chatter supposed dependent when".split()
)


class Wording(NamedTuple):
    """What is compared of a text. One statement is compared with many, so this is worked out once."""

    words: list[str]
    roots: list[str]  # one for each word
    frame: list[str]  # those roots without the marks
    numbers: frozenset[str]
    runs: frozenset[str]  # of three characters


def tokens_of(text: str) -> list[str]:
    """Words and marks, and each pair of them."""
    return _with_pairs(_words(text))


def difference(old: str, new: str) -> list[str]:
    """The tokens of each text with what both speak of blanked out, and the words that they share.

    So "The _ is done" reads alike for every task, and apart from "The hedge is done", which is about another.
    """
    sides = _wording(old), _wording(new)
    roots = set(sides[0].roots).intersection(sides[1].roots)
    shared = {word for side in sides for word, root in zip(side.words, side.roots, strict=True) if root in roots}
    subjects = {word for word in shared if not word.isdigit() and terms(word)}
    found = [f"= {word}" for word in shared]
    for mark, side in zip("-+", sides, strict=True):
        blanked = [word for word, _ in groupby("_" if word in subjects else word for word in side.words)]
        found += [f"{mark}{MARKED}{token}" for token in _with_pairs(blanked) if token not in shared]
    return found


def grams_of(token: str) -> list[str]:
    """A pair as it is. A word also gives its runs of letters: shorter ones where each is a syllable."""
    if MARKED in token:
        mark, _, unmarked = token.partition(MARKED)
        return [f"{mark} {gram}" for gram in grams_of(unmarked)]
    if " " in token:
        return [token]
    marked = f"<{token}>"
    sizes = (1, 2, 3) if token[0] >= "\u3040" else (3, 4)
    return [marked, *(marked[at : at + size] for size in sizes for at in range(len(marked) - size + 1))]


@lru_cache(maxsize=HELD)
def form(text: str, by_user: bool) -> list[float]:
    return [
        by_user,
        _length(text),
        min(len(DIGITS.findall(text)), 2),
        min(len(NAME.findall(text)), 2),
        bool(identifiers(text)),
        text.endswith(("?", "？", "؟")),
        text.endswith(("!", "！")),
        text.endswith((":", "：")),
    ]


def surroundings(
    own: Sequence[Statement], by_user: bool, before: Sequence[Statement], reply: Sequence[Statement]
) -> list[list[float]]:
    """For the worth of a message's statements as notes: each by itself, then the message and those around it."""
    if not own:
        return []
    accepted = 0 if by_user else max((other.labels.accept for other in reply[:2]), default=0)
    refused = reply[0].labels.refuse if reply and not by_user else 0
    offered = max((other.labels.proposal for other in before), default=0)
    of_the_message = [
        accepted / len(own),
        refused,
        math.log(len(own)),
        _mean("chatter", before),
        _mean("chatter", own),
        _mean("chatter", reply),
        _mean("fact", before),
        _mean("fact", reply),
        max((other.labels.keep for other in reply), default=0),
        any(other.is_question for other in reply),
    ]
    *_, second, best = sorted([0, *(statement.labels.keep for statement in own)])
    story_of_the_message = _mean("story", own)
    rows = []
    for statement in own:
        labels = statement.labels
        story = max(labels.story, story_of_the_message)
        if by_user:
            by_speaker = [max(labels.rule, labels.decision, labels.todo), labels.standing, 0]
            echoed = max((_share(statement.terms, other.terms) for other in reply), default=0)
        else:
            by_speaker = [0, 0, labels.proposal]
            echoed = 0
        rows.append(
            [
                *form(statement.text, by_user),
                *TELLING(labels),
                math.log(labels.keep + 0.01) / 2,
                *by_speaker,
                labels.proposal * accepted,
                labels.accept * offered,
                story,
                story * labels.event,
                story * math.log((labels.event + 0.01) / (1.01 - labels.event)) / 4,
                second if labels.keep == best else best,
                echoed,
                *of_the_message,
            ]
        )
    return rows


def contrast(old: Statement, new: Statement, frame_terms: frozenset[str], person_terms: frozenset[str]) -> list[float]:
    """For the relation between two statements."""
    was, now = old.labels, new.labels
    old_value, new_value = old.terms - frame_terms, new.terms - frame_terms
    old_wording, new_wording = _wording(old.text), _wording(new.text)
    old_numbers, new_numbers = old_wording.numbers, new_wording.numbers
    same_topic = (old.topics * new.topics).tolist()
    old_people, new_people = old.terms & person_terms, new.terms & person_terms
    return [
        _share(old.terms, new.terms),
        _share(new.terms, old.terms),
        _share(old_wording.runs, new_wording.runs),
        _share(new_wording.runs, old_wording.runs),
        _share(old_value, new_value),
        _share(new_value, old_value),
        min(len(old.terms & new.terms), 3) / 3,
        min(len(new_value - old_value), 4) / 4,
        min(len(old_value - new_value), 4) / 4,
        bool(old_numbers and new_numbers and old_numbers != new_numbers),
        bool(old_numbers & new_numbers),
        sum(same_topic[: len(ONE_VALUE)]),
        sum(same_topic[: len(ONE_VALUE)]) * was.fact * now.fact * (1 - abs(was.third - now.third)),
        *same_topic[len(ONE_VALUE) : len(TOPICS)],
        abs(was.denies - now.denies),
        abs(was.third - now.third),
        bool(old_people and new_people and not old_people & new_people),
        bool(old_people) != bool(new_people),
        bool(old_people & new_people),
        was.todo * now.done,
        was.todo * now.done * _share(old.terms, new.terms),
        was.rule * now.reversal,
        was.decision * now.reversal,
        was.standing * now.standing,
        *_common_frame(old_wording.frame, new_wording.frame),
        *_described(old),
        *_described(new),
        *_meanings(old, new),
    ]


def _meanings(old: Statement, new: Statement) -> list[float]:
    """The cosine is scaled up, so that it is not lost among the vectors' many numbers."""
    if old.vector is None or new.vector is None:
        return []
    return [4 * float(old.vector @ new.vector), *old.vector.tolist(), *new.vector.tolist()]


def _common_frame(was: list[str], now: list[str]) -> list[float]:
    """How far both begin and end with the same words, as when only a value was exchanged."""
    head = _common_start(was, now)
    tail = _common_start(was[::-1], now[::-1])
    longest = max(len(was), len(now), 1)
    return [min(head, 5) / 5, head / longest, tail / longest, head + tail == longest - 1]


def _common_start(these: list[str], those: list[str]) -> int:
    return len(list(takewhile(bool, map(eq, these, those))))


def _described(statement: Statement) -> list[float]:
    return [*statement.labels, *(statement.topics * statement.labels.fact).tolist(), _length(statement.text)]


def _mean(label: str, said: Sequence[Statement]) -> float:
    return sum([getattr(statement.labels, label) for statement in said]) / len(said) if said else 0


def _length(text: str) -> float:
    return math.log(len(text.encode(errors="replace")) + 1) - 4


def _words(text: str) -> list[str]:
    """Words and marks. Hurried typing drops apostrophes, so we do too."""
    plain = unicodedata.normalize("NFKC", text).lower().replace("'", "").replace("’", "")
    return TOKEN.findall(DIGITS.sub(lambda digits: "0" * min(len(digits[0]), 4), plain))


@lru_cache(maxsize=HELD)
def _wording(text: str) -> Wording:
    words = _words(UNSPACED.sub(r" \g<0> ", text))  # each character of a script without spaces is a word
    frame = [_root(word) for word in words if word.isalnum()]
    return Wording(words, list(map(_root, words)), frame, frozenset(DIGITS.findall(text)), _runs(text))


def _with_pairs(words: list[str]) -> list[str]:
    return [*words, *map(" ".join, pairwise(["^", *words, "$"]))]


def _root(word: str) -> str:
    return word[: 2 if word[0] >= "\u3040" else 4]


def _runs(text: str) -> frozenset[str]:
    plain = text.lower()
    return frozenset(plain[at : at + 3] for at in range(len(plain) - 2))


def _share(these: frozenset[str], among: frozenset[str]) -> float:
    return len(these & among) / len(these) if these else 0
