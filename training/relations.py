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
from windowseat.statements.links import Neighbours, subjects_of
from windowseat.statements.statement import ONE_VALUE

TOLD = ("life", "fact", "todo", "done", "reversal", "standing", "remember")
NAMES = ("Arden", "Belmar", "Corvo", "Dunley", "Ostra", "Tarvin")


class Pair(NamedTuple):
    relation: str
    old: str
    new: str
    source: str  # pairs from one source share their wording, so they share a fold
    lines: tuple = ()  # if they are of a life, where each has a frame


def examples(written, chats, lines, lists):
    """The written pairs, and those that follow from them and from the labels of chats and lines."""
    pairs = [Pair(relation, old, new, old) for _, relation, old, new in written]
    paired = {text for pair in pairs for text in (pair.old, pair.new)}
    altered = _altered(line for line in lines if line.text not in paired)  # what was written knows better
    unrelated = [*_by_topic(lines, lists["frame_terms"]), *_of_other_people(lines, lists["person_terms"])]
    return [*pairs, *_reworded(pairs), *altered, *_in_chats(chats), *unrelated]


def targets(pairs):
    return np.array([[pair.relation == "same", pair.relation == "replaces"] for pair in pairs])


def folds_of(pairs):
    return np.array([crc32(pair.source.encode()) % FOLDS for pair in pairs])


def train_grams(pairs):
    bag, wanted = Bag([features.difference(pair.old, pair.new) for pair in pairs], least=3), targets(pairs)
    return bag.train("relation", wanted, np.ones_like(wanted), folds_of(pairs), 10)


def in_lives(lives, framed):
    """Each statement with those that memory would compare it with, and with all that it ends or repeats."""
    for number, life in enumerate(lives):
        neighbours, earlier, ancestors = Neighbours(), [], {}
        for line in (line for line in life.lines if line.by_user and any(map(line.has, TOLD))):
            new = framed[line]
            relations = {old: "replaces" for old in earlier if old.numbers() & line.numbers("ends")}
            relations |= {old: "same" for old in earlier if old.numbers() & line.numbers("same")}
            for old, relation in list(relations.items()):  # a third value replaces the first too
                for older, its_relation in ancestors[old].items():
                    relations.setdefault(older, relation if its_relation == "same" else "replaces")
            ancestors[line] = relations
            for old in dict.fromkeys([*neighbours.nearest(new), *relations]):
                if old.numbers().isdisjoint(line.numbers()):  # else both are parts of one row
                    yield Pair(relations.get(old, "both"), old.text, line.text, str(number), (old, line))
            neighbours.add(line, subjects_of(new), new.vector)
            earlier.append(line)


def train_network(pairs, opinions, statements, lists):
    """`statements` has one for each text, and for each line of a life."""
    compared = (map(statements.get, pair.lines or (pair.old, pair.new)) for pair in pairs)
    contrasts = [features.contrast(old, new, lists["frame_terms"], lists["person_terms"]) for old, new in compared]
    inputs = np.hstack([opinions, contrasts])
    wanted, scales = targets(pairs), np.array([0.5, 0.5, *[2] * (inputs.shape[1] - 2)])
    return network(inputs, wanted, np.ones_like(wanted), scales, hidden=96, epochs=20, decay=0.25)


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
        if is_one or is_many or (line.has("remember") and not line.has("dependent")):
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
                if line.numbers("ends") or (line.has("keep") and not at % 4):
                    relation = "replaces" if line.numbers("ends") & old.numbers() else "both"
                    yield Pair(relation, old.text, line.text, chat.lines[0].text)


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


def _of_other_people(lines, person_terms):
    """The same kind of fact about two people."""
    by_kind, rng = defaultdict(list), random.Random(0)
    for line in (line for line in lines if line.has("third") and terms(line.text) & person_terms):
        by_kind[line.language, frozenset(line.topics)].append(line)
    for alike in by_kind.values():
        for old, new in pairwise(rng.sample(alike, len(alike))):
            if not terms(old.text) & terms(new.text) & person_terms:
                yield Pair("both", old.text, new.text, old.text)


def _gives_one_value(line):
    is_plain = not (line.has("third") or line.has("denies")) and len(line.topics) == 1
    return is_plain and line.topics <= set(ONE_VALUE) - {"job", "origin", "name", "partner"}
