"""The fitted weights. `make fit` makes them, from the data in `training/`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import chain, count, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windowseat.memo import memoized
from windowseat.statements.features import grams_of

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Network:
    """Dense layers, with a rectifier between them. One layer alone is a logistic regression."""

    layers: Sequence[Floats]  # each with its biases as the last row

    def logits(self, inputs: Any) -> Floats:
        values = np.asarray(inputs, np.float32)
        for depth, layer in enumerate(self.layers):
            values = (np.maximum(values, 0) if depth else values) @ layer[:-1] + layer[-1]
        return values


class GramScores:
    """A linear model over words, their pairs and their letters. It gives a network a first opinion."""

    def __init__(self, grams: Sequence[str], weights: Floats) -> None:
        rows, self._weights = {gram: row for row, gram in enumerate(grams)}, weights
        self._rows_of: Callable[[str], list[int]] = memoized(lambda t: [rows[g] for g in grams_of(t) if g in rows])

    def logits(self, texts: Sequence[Sequence[str]]) -> Floats:
        """Each text is given as its tokens."""
        sums = np.empty((len(texts), self._weights.shape[1]), np.float32)
        for at, tokens in enumerate(texts):
            rows = list(set(chain.from_iterable(map(self._rows_of, tokens))))
            sums[at] = self._weights.take(rows, axis=0).sum(axis=0) / max(len(rows), 1) ** 0.5
        sums += self._weights[-1]
        return sums


@dataclass(frozen=True)
class Heads:
    """What one reader has learned."""

    labels: Network
    context: Network  # what it adds to the logits of the labels
    worth: Network
    relation: Network


@dataclass(frozen=True)
class Weights:
    """Both readers: the light one, and the one that also sees the encoder's vector."""

    label_grams: GramScores
    relation_grams: GramScores
    light: Heads
    full: Heads
    probe: Floats  # the vector of one sentence, which tells whether an encoder is the one
    frame_terms: frozenset[str]  # those with which facts are told, such as "live" and "allergic"
    person_terms: frozenset[str]  # those that tell whom a fact is about, such as "sister"
    request_terms: frozenset[str]  # with which one asks to remember or forget
    common_words: frozenset[str]  # which are no names

    @classmethod
    def of(cls, arrays: Mapping[str, Any]) -> "Weights":
        def strings(name: str) -> list[str]:
            return list(arrays[name].tobytes().decode().split("\n"))

        def network(name: str) -> Network:
            names = takewhile(arrays.__contains__, (f"{name}.{depth}" for depth in count()))
            return Network([arrays[layer].astype(np.float32) for layer in names])

        def grams(name: str) -> GramScores:
            return GramScores(strings(f"{name}.grams"), arrays[f"{name}.weights"] * arrays[f"{name}.scale"])

        light, full = (Heads(*(network(f"{r}.{head}") for head in Heads.__annotations__)) for r in ("light", "full"))
        lists = [frozenset(strings(name)) for name in ("frame_terms", "person_terms", "request_terms", "common_words")]
        return cls(grams("labels"), grams("relation"), light, full, arrays["probe"], *lists)


@cache
def fitted() -> Weights:
    with files(__package__).joinpath("weights.npz").open("rb") as file, np.load(file) as arrays:
        return Weights.of(arrays)


def by_either(first: Network, second: Network, rows: Sequence[Sequence[float]], is_for_first: Sequence[bool]) -> Floats:
    """The logits of each row by its own network. All of one network's rows go through it at once."""
    logits = np.empty((len(rows), first.layers[-1].shape[1]), np.float32)
    for network, is_first in ((first, True), (second, False)):
        if own := [at for at, choice in enumerate(is_for_first) if choice == is_first]:
            logits[own] = network.logits([rows[at] for at in own])
    return logits


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-logits.clip(-30, 30))), np.float32)
