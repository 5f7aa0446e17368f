"""What the fitted models see. A change here needs `make fit`."""

import math
import re
import tomllib
import unicodedata
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from itertools import pairwise, takewhile
from operator import eq
from statistics import fmean

from windowseat.language import identifiers
from windowseat.statements.statement import ONE_VALUE, TOPICS, Labels, Statement

TOKEN = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]{1,16}|[^\W\u3040-\u30ff\u4e00-\u9fff]{1,24}|[^\w\s]")
DIGITS = re.compile(r"\d+")
NAME = re.compile(r"(?<=[^\W\dA-Z] )[A-ZÀ-ÞА-Я][^\W\d]{2,}(?![,!])\b")
HANGUL = re.compile("[ㄱ-ㅣ가-힣]")
SILENCE = Labels()


def tokens_of(text: str) -> list[str]:
    """Words and marks, and each pair of them. Hurried typing drops apostrophes, so we do too."""
    plain = unicodedata.normalize("NFKC", text).lower().replace("'", "").replace("’", "")
    single = TOKEN.findall(DIGITS.sub(lambda digits: "0" * min(len(digits[0]), 4), plain))
    return [*single, *map(" ".join, pairwise(["^", *single, "$"]))]


def grams_of(token: str) -> list[str]:
    """A pair as it is. A word also gives its runs of letters: shorter ones where each is a syllable."""
    if " " in token:
        return [token]
    marked, sizes = f"<{token}>", (1, 2, 3) if token[0] >= "\u3040" else (3, 4)
    return [marked, *(marked[at : at + size] for size in sizes for at in range(len(marked) - size + 1))]


def form(text: str, by_user: bool) -> list[float]:
    return [
        by_user,
        math.log(len(text.encode()) + 1) - 4,
        min(len(DIGITS.findall(text)), 2),
        min(len(NAME.findall(text)), 2),
        bool(identifiers(text)),
        text.endswith(("?", "？", "؟")),
        text.endswith(("!", "！")),
        text.endswith((":", "：")),
    ]


def cues(text: str) -> list[float]:
    """Which of the written patterns match."""
    plain = unicodedata.normalize("NFC", text).lower().replace("’", "'")
    english, korean = _cues("en"), _cues("ko")
    patterns = korean if HANGUL.search(plain) else english
    return [name in patterns and patterns[name].search(plain) is not None for name in english]


@cache
def _cues(language: str) -> dict[str, re.Pattern[str]]:
    written = tomllib.loads(files(__package__).joinpath("cues", f"{language}.toml").read_text("utf-8"))
    edge = r"\b" if written["whole_words"] else ""
    return {name: re.compile(f"{edge}(?:{'|'.join(forms)}){edge}") for name, forms in written["cues"].items()}


def surroundings(
    statement: Statement,
    by_user: bool,
    before: Sequence[Statement],
    own: Sequence[Statement],
    reply: Sequence[Statement],
) -> list[float]:
    """For a note's worth: the statement, its message, the message before it and the reply."""
    labels, answer = statement.labels, reply[0].labels if reply else SILENCE
    accepted = max((other.labels.accept for other in reply[:2]), default=0) * (not by_user)
    offered = max((other.labels.proposal for other in before), default=0)
    own_signs = [labels.keep, labels.fact, labels.rule, labels.decision, labels.todo, labels.reversal, labels.ask]
    return [
        *form(statement.text, by_user),
        *own_signs,
        *(labels.remember, labels.done, labels.event, labels.chatter, labels.supposed, labels.leans, labels.when),
        math.log(labels.keep + 0.01) / 2,
        max(labels.rule, labels.decision, labels.todo) * by_user,
        labels.proposal * (not by_user),
        labels.proposal * accepted,
        accepted / len(own),
        answer.refuse * (not by_user),
        labels.accept * offered,
        max((other.labels.keep for other in own if other is not statement), default=0),
        math.log(len(own)),
        *(fmean([other.labels.chatter for other in some] or [0]) for some in (before, own, reply)),
        *(fmean([other.labels.fact for other in some] or [0]) for some in (before, reply)),
        max((other.labels.keep for other in reply), default=0),
        any(other.is_question for other in reply),
        max((_share(statement.terms, other.terms) for other in reply), default=0) * by_user,
    ]


def contrast(old: Statement, new: Statement, frame_terms: frozenset[str]) -> list[float]:
    """For the relation between two statements."""
    was, now = old.labels, new.labels
    old_value, new_value = old.terms - frame_terms, new.terms - frame_terms
    old_numbers, new_numbers = set(DIGITS.findall(old.text)), set(DIGITS.findall(new.text))
    same_topic = (old.topics * new.topics).tolist()
    old_runs, new_runs = _runs(old.text), _runs(new.text)
    return [
        0 if old.vector is None or new.vector is None else float(old.vector @ new.vector),
        *(_share(a, b) for a, b in ((old.terms, new.terms), (new.terms, old.terms), (old_runs, new_runs))),
        *(_share(a, b) for a, b in ((new_runs, old_runs), (old_value, new_value), (new_value, old_value))),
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
        *(was.fact, was.third, was.rule, was.decision, was.todo, was.remember),
        *(now.fact, now.third, now.rule, now.decision, now.todo, now.remember, now.denies),
        *(now.reversal, now.done, now.ask, now.supposed, now.chatter, now.when),
        was.todo * now.done,
        was.todo * now.done * _share(old.terms, new.terms),
        was.rule * has_cue("lifting", new),
        has_cue("detail", old) and has_cue("detail", new) and bool(old_value & new_value),
        min(len(list(takewhile(bool, map(eq, old.text.lower(), new.text.lower())))), 24) / 24,
    ]


def has_cue(cue: str, statement: Statement) -> bool:
    return bool(_cues("ko" if HANGUL.search(statement.text) else "en")[cue].search(statement.text.lower()))


def _runs(text: str) -> frozenset[str]:
    plain = text.lower()
    return frozenset(plain[at : at + 3] for at in range(len(plain) - 2))


def _share(these: frozenset[str], among: frozenset[str]) -> float:
    return len(these & among) / len(these) if these else 0
