"""Tells from a request's wording how much of a long text it needs. A change to the features needs `make train`.

One linear model reads the words and the encoder's vector. Without the encoder, a light one reads the words alone.
"""

import json
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import pairwise

from windowseat.recall.embedder import Embedder

# No request at all; one for a part of the text; one answer from all of it; an answer for each part of it.
NEEDS = ("-", "part", "notes", "each")
SYLLABLES = "\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7a3"
WORD = re.compile(rf"[{SYLLABLES}]|[^\W\d_{SYLLABLES}]+|[?:]")
LETTERS = (3, 4, 5)  # runs of so many stand for a word's stem and endings, in any language
VECTOR = 1.3  # its length, beside the words' unit vector
ENCODER_SECONDS = 10

Weights = Mapping[str, Sequence[float]]  # for each feature: one for each need, and one for naming the text


@dataclass(frozen=True)
class Wording:
    """A few sentences, and what the model makes of them."""

    text: str
    weights: Mapping[str, float]  # of each need
    names_text: bool  # as "the whole report" does, and "it" does not

    def chance(self, *needs: str) -> float:
        return sum(self.weights[need] for need in needs) / sum(self.weights.values())

    @property
    def is_request(self) -> bool:
        return self.chance("-") < 0.5

    @property
    def needs_all(self) -> bool:
        return self.chance("notes", "each") > 0.5

    @property
    def is_for_each_part(self) -> bool:
        """In doubt it is not, since notes that were not needed cost only time."""
        return self.chance("each") > 0.5


async def read_wording(text: str, embedder: Embedder) -> Wording:
    meaning = await embedder.meaning(text, ENCODER_SECONDS)
    if meaning and embedder.suits_reader:
        return weighed(text, meaning.vector.tolist(), _trained_weights()["full"])
    return weighed(text, (), _trained_weights()["light"])


def weighed(text: str, vector: Sequence[float], weights: Weights) -> Wording:
    """The feature with the empty name is the bias."""
    found = {"": 1.0} | features(text, vector)
    rows = [[weight * value for weight in weights[name]] for name, value in found.items() if name in weights]
    *scores, naming = map(sum, zip(*rows, strict=True))
    return Wording(text, dict(zip(NEEDS, map(math.exp, scores), strict=True)), naming > 0)


def features(text: str, vector: Sequence[float]) -> dict[str, float]:
    """Words, pairs of words and runs of letters, and each place of the vector."""
    words = WORD.findall(unicodedata.normalize("NFKC", text).lower())
    grams = {f"<{word}>" for word in words}
    grams |= {word[at : at + size] for word in grams for size in LETTERS for at in range(len(word) - size + 1)}
    grams |= {" ".join(pair) for pair in pairwise(["^", *words, "$"])}
    return dict.fromkeys(grams, len(grams) ** -0.5) | {f"#{at}": VECTOR * value for at, value in enumerate(vector)}


@cache
def _trained_weights() -> dict[str, Weights]:
    return dict(json.loads(files(__package__).joinpath("weights.json").read_text("utf-8")))
