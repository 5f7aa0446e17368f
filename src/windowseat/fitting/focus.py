"""What a text is wanted for, and how well it matches that."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from windowseat.conversation import Message
from windowseat.language import terms
from windowseat.memo import memoized
from windowseat.notes.actions import strings_in
from windowseat.notes.source import names

READ_RESULT = "read_result"  # the MCP server's tool
FADING, FADED = 0.6, 0.25  # how a word's weight falls with each later message, and how far
NAME = 2.0  # the weight of a name in code, against a plain word's
LONGEST = 20_000  # characters


@dataclass(frozen=True)
class Focus:
    """Which parts of a text to keep, and what its marks say of the rest."""

    weights: Mapping[str, float] = field(default_factory=dict)  # by term, or by name in code
    replaced: Sequence[str] = ()  # what later edits took out of the file
    repeated: Set[str] = frozenset()  # the lines that a newer view of it shows too
    is_file: bool = False
    id: str = ""  # under which the whole text can be had
    is_result: bool = False
    is_reply: bool = False  # whose point comes first, where a log has it last

    @property
    def remedy(self) -> str:
        if self.id:
            return f"; {READ_RESULT} has all, as {self.id}"
        return "; call again for just those" if self.is_result else ""


def weights_of(messages: Sequence[Message]) -> dict[str, float]:
    """The words of the messages that a text is wanted by. The last one counts most."""
    weights: dict[str, float] = {}
    for age, message in enumerate(reversed(messages)):
        for word, weight in _words(" ".join(texts_of(message))[:LONGEST]).items():
            weights.setdefault(word, weight * max(FADING**age, FADED))
    return weights


def rarity(holders: int, texts: int) -> float:
    """How far a word singles out the texts that hold it. "Error" on every line singles out none."""
    return math.log((texts + 1) / holders)


def by_rarity(matches: Sequence[Mapping[str, float]], texts: int) -> list[float]:
    """A score for each match, which holds the weights of the wanted words in one of the texts."""
    holders = Counter(word for match in matches for word in match)
    return [math.fsum(weight * rarity(holders[word], texts) for word, weight in match.items()) for match in matches]


def texts_of(message: Message) -> list[str]:
    return [message.text, *(text for call in message.calls for _, text in strings_in(call.arguments))]


@memoized
def _words(text: str) -> dict[str, float]:
    return dict.fromkeys(terms(text), 1.0) | dict.fromkeys(names(text), NAME)
