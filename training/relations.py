"""Fits what tells whether a newer statement repeats an older one, replaces it, or leaves it true."""

import random
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

import numpy as np
from models import FOLDS, Bag, network

from windowseat.language import terms
from windowseat.statements import features
from windowseat.statements.statement import ONE_VALUE

NAMES = ("Arden", "Belmar", "Corvo", "Dunley", "Ostra", "Tarvin")


class Pair(NamedTuple):
    relation: str
    old: str
    new: str
    source: str  # pairs from one source share their wording, so they share a fold


def examples(written, chats, lines, frame_terms):
    """The written pairs, and those that follow from them and from the labels of chats and lines."""
    pairs = [Pair(relation, old, new, old) for _, relation, old, new in written]
    paired = {text for pair in pairs for text in (pair.old, pair.new)}
    altered = _altered(line for line in lines if line.text not in paired)  # what was written knows better
    return [*pairs, *_reworded(pairs), *altered, *_in_chats(chats), *_by_topic(lines, frame_terms)]


def targets(pairs):
    return np.array([[pair.relation == "same", pair.relation == "replaces"] for pair in pairs])


def folds_of(pairs):
    return np.array([crc32(pair.source.encode()) % FOLDS for pair in pairs])


def fit_grams(pairs):
    bag, wanted = Bag([features.difference(pair.old, pair.new) for pair in pairs], least=3), targets(pairs)
    return bag.fit("relation", wanted, np.ones_like(wanted), folds_of(pairs), 10)


def fit_network(pairs, opinions, read, frame_terms, penalty):
    signs = np.hstack([opinions, [features.contrast(read[pair.old], read[pair.new], frame_terms) for pair in pairs]])
    return network(signs, targets(pairs), np.array([1, 1, *[2] * (signs.shape[1] - 2)]), 48, penalty, 20, members=3)


def _reworded(pairs):
    """What replaces a statement also replaces the same in other words."""
    by_old = defaultdict(list)
    for pair in pairs:
        by_old[pair.old].append(pair)
    for same in (pair for pair in pairs if pair.relation == "same"):
        yield from (pair._replace(old=same.new) for pair in by_old[same.old] if pair.relation != "same")


def _altered(lines):
    """A line, and the same line with another number or name."""
    rng = random.Random(0)
    for line in lines:
        is_one, is_many = _gives_one_value(line), line.topics and line.topics <= {"taste", "habit", "family"}
        if is_one or is_many or (line.has("remember") and not line.has("leans")):
            other = features.DIGITS.sub(lambda digits: str(int(digits[0]) + rng.randrange(1, 40)), line.text) * (
                not is_many
            )
            other = features.NAME.sub(rng.choice(NAMES), line.text, 1) if other in ("", line.text) else other
            if other != line.text and (is_one or is_many or features.DIGITS.search(other)):
                yield Pair("both" if is_many else "replaces", line.text, other, line.text)


def _in_chats(chats):
    """A retraction with each note before it."""
    for chat in chats:
        for at, line in enumerate(chat.lines):
            for old in (old for old in chat.lines[:at] if old.has("keep")):
                if line.ends or (line.has("keep") and not at % 4):
                    yield Pair("replaces" if line.ends & old.labels else "both", old.text, line.text, chat.system)


def _by_topic(lines, frame_terms):
    """Lines with nothing in common both hold, and two of a topic with one value do not."""
    lasting = [line for line in lines if any(map(line.has, ("fact", "rule", "todo", "decision", "remember")))]
    by_language, rng = defaultdict(list), random.Random(0)
    for line in lines:
        kind = "change" if line.has("reversal") or line.has("done") else "fact" * line.has("fact")
        by_language[line.language, kind].append(line)
    for old in rng.sample(lasting, 3000):
        new = rng.choice(by_language[old.language, rng.choice(["fact", "fact", "change"])])
        if not ((terms(old.text) & terms(new.text)) - frame_terms or old.topics & new.topics & {*ONE_VALUE, "tool"}):
            yield Pair("both", old.text, new.text, old.text)
    numbered = [line for line in lasting if features.DIGITS.search(line.text)]
    for old, new in pairwise(rng.sample(numbered, len(numbered))):
        if not old.topics & new.topics and len(terms(old.text) & terms(new.text)) < 2:
            yield Pair("both", old.text, new.text, old.text)
    for old in filter(_gives_one_value, lasting):
        rivals = [new for new in by_language[old.language, "fact"] if new.topics == old.topics and new is not old]
        for new in rng.sample(rivals, min(len(rivals), 2)):
            if _gives_one_value(new) or new.has("third"):
                yield Pair("both" if new.has("third") else "replaces", old.text, new.text, old.text)


def _gives_one_value(line):
    is_plain = not (line.has("third") or line.has("denies")) and len(line.topics) == 1
    return is_plain and line.topics <= set(ONE_VALUE) - {"job", "origin", "name", "partner"}
