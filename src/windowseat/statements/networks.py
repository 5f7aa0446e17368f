"""The trained weights. `make train` makes them, from the data in `training/`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from itertools import count, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windowseat.statements.features import grams_of

Floats = NDArray[np.float32]
Rows = Sequence[Sequence[float] | Floats] | Floats

HELD = 100_000  # tokens


@dataclass(frozen=True)
class Network:
    """Dense layers, with a rectifier between them. One layer alone is a logistic regression."""

    layers: Sequence[Floats]  # each with its biases as the last row

    def logits(self, inputs: Any) -> Floats:
        """Row by row. BLAS would share a batch among threads, which takes ten times as long on a busy machine."""
        values = np.asarray(inputs, np.float32)[:, None]
        for depth, layer in enumerate(self.layers):
            values = (np.maximum(values, 0) if depth else values) @ layer[:-1] + layer[-1]
        return values[:, 0]


class GramScores:
    """A linear model over words, their pairs and their letters. It gives a network a first opinion."""

    def __init__(self, grams: Sequence[str], weights: NDArray[np.int8], scale: Floats) -> None:
        """The weights stay in bytes, of which more fit the processor's cache. Their last row is the bias."""
        self._weights = weights
        self._scale = scale
        self._rows = dict(zip(grams, count()))
        self._rows_of = lru_cache(HELD)(self._find_rows)

    @classmethod
    def of(cls, arrays: Mapping[str, Any], name: str) -> "GramScores":
        return cls(_strings(arrays[f"{name}.grams"]), arrays[f"{name}.weights"], arrays[f"{name}.scale"])

    def _find_rows(self, token: str) -> tuple[int, ...]:
        return tuple([row for row in map(self._rows.get, grams_of(token)) if row is not None])

    def logits(self, texts: Sequence[Sequence[str]]) -> Floats:
        """Each text is given as its tokens."""
        sums = np.empty((len(texts), len(self._scale)), np.int32)
        sizes = np.empty((len(texts), 1), np.float32)
        for at, tokens in enumerate(texts):
            rows = list(set().union(*map(self._rows_of, tokens)))
            sums[at] = self._weights.take(rows, axis=0).sum(axis=0, dtype=np.int32)
            sizes[at] = len(rows) or 1
        return np.asarray((sums / np.sqrt(sizes) + self._weights[-1]) * self._scale, np.float32)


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
        def network(name: str) -> Network:
            names = takewhile(arrays.__contains__, (f"{name}.{depth}" for depth in count()))
            return Network([arrays[layer].astype(np.float32) for layer in names])

        light, full = (Heads(*(network(f"{r}.{head}") for head in Heads.__annotations__)) for r in ("light", "full"))
        names = ("frame_terms", "person_terms", "request_terms", "common_words")
        lists = [frozenset(_strings(arrays[name])) for name in names]
        label_grams, relation_grams = GramScores.of(arrays, "labels"), GramScores.of(arrays, "relation")
        return cls(label_grams, relation_grams, light, full, arrays["probe"], *lists)


def _strings(packed: NDArray[np.uint8]) -> list[str]:
    return packed.tobytes().decode().split("\n")


@cache
def trained_weights() -> Weights:
    with files(__package__).joinpath("weights.npz").open("rb") as file, np.load(file) as arrays:
        return Weights.of(arrays)


@cache
def trained_grams(name: str) -> GramScores:
    """A linear model that stands alone."""
    with files(__package__).joinpath(f"{name}.npz").open("rb") as file, np.load(file) as arrays:
        return GramScores.of(arrays, name)


def by_either(first: Network, second: Network, rows: Rows, is_for_first: Sequence[bool]) -> Floats:
    """The logits of each row by its own network. All of one network's rows go through it at once."""
    logits = np.empty((len(rows), first.layers[-1].shape[1]), np.float32)
    for network, is_first in ((first, True), (second, False)):
        if own := [at for at, choice in enumerate(is_for_first) if choice == is_first]:
            logits[own] = network.logits([rows[at] for at in own])
    return logits


def label_inputs(opinions: Floats, forms: Rows, vectors: Sequence[Floats | None]) -> list[Floats]:
    """A row for each statement: the first opinion on it, its form, and its vector if it has one."""
    rows = np.hstack([opinions, np.array(forms, np.float32)])
    return [row if vector is None else np.append(row, vector) for row, vector in zip(rows, vectors, strict=True)]


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-logits.clip(-30, 30))), np.float32)
