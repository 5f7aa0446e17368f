"""A statement that has been read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from windowseat.language.composed import composed
from windowseat.statements.split import Span

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

LIKELY = 0.5
MAY_ANNOUNCE = 0.25
ANNOUNCED_FOR = 6  # messages of the same speaker
STORY = 1 / 3  # the least share of a stretch of talk that makes it a story
ONE_VALUE = tuple("name age birthday origin phone email address home job employer partner diet car".split())
TOPICS = (*ONE_VALUE, "allergy", "health", "taste", "habit", "tool", "family", "other")


class Labels(NamedTuple):
    """How likely each label is to apply. `training/README.md` defines them."""

    fact: float = 0
    third: float = 0
    rule: float = 0
    standing: float = 0
    decision: float = 0
    todo: float = 0
    done: float = 0
    reversal: float = 0
    event: float = 0
    story: float = 0
    remember: float = 0
    forget: float = 0
    bond: float = 0
    feeling: float = 0
    trust: float = 0
    ask: float = 0
    lookback: float = 0
    chatter: float = 0
    proposal: float = 0
    accept: float = 0
    refuse: float = 0
    supposed: float = 0
    intro: float = 0
    when: float = 0
    denies: float = 0
    dependent: float = 0
    life: float = 0
    plan: float = 0
    past: float = 0
    answer: float = 0
    retracts: float = 0
    private: float = 0
    before: float = 0
    after: float = 0
    throughout: float = 0
    job: float = 0
    unable: float = 0
    todos: float = 0
    plans: float = 0
    all: float = 0
    lastchat: float = 0
    keep: float = 0


@dataclass(frozen=True, slots=True, eq=False)
class Statement:
    """A sentence, a clause, a list item or a stretch of code, with what it means."""

    text: str  # verbatim, but for white space
    span: Span
    terms: frozenset[str]
    labels: Labels
    topics: "NDArray[np.float32]"  # how likely each of TOPICS is, if this is a fact
    vector: "NDArray[np.float32] | None"  # None where the light reader stood in

    def with_labels(self, labels: Labels, topics: "NDArray[np.float32]") -> "Statement":
        return Statement(self.text, self.span, self.terms, labels, topics, self.vector)

    @property
    def topic(self) -> str:
        return TOPICS[int(self.topics.argmax())]

    @property
    def is_question(self) -> bool:
        return self.text.rstrip("\"”'*)").endswith(("?", "？", "؟"))


# The messages around one: that before it, the reply to it, its speaker's previous and next, the user's first
# (or the one that opened the present scene), and the speaker's latest to announce a text, such as a translation.
Neighbour = Literal["before", "reply", "previous", "next", "opening", "announcement"]
Context = Callable[[Neighbour], Sequence[Statement]]  # gives the statements there, or none


def context_in(said: Sequence[Sequence[Statement]], roles: Sequence[str], at: int) -> Context:
    """For the message at `at`, among those of one chat."""
    earlier = [place for place in range(at) if roles[place] == roles[at]]
    places = {
        "before": [at - 1] if at else [],
        "reply": [at + 1] if at + 1 < len(said) else [],
        "previous": earlier[-1:],
        "next": [place for place in range(at + 1, len(said)) if roles[place] == roles[at]][:1],
        "opening": earlier[:1],
        "announcement": [place for place in earlier[-ANNOUNCED_FOR:] if announces(said[place])][-1:],
    }
    return lambda name: said[places[name][0]] if places[name] else ()


def announces(said: Sequence[Statement]) -> bool:
    """Whether a message may say that what follows it is not the speaker's own."""
    return any(statement.labels.intro >= MAY_ANNOUNCE for statement in said)


def story_share(said: Sequence[Statement]) -> float:
    """How much of a message is told inside a story. One sentence alone is weak evidence."""
    return sum([statement.labels.story for statement in said]) / (len(said) or 1)


def plain(text: str, span: Span) -> str:
    """A statement's text, which is also what its vector is made from."""
    return " ".join(composed(text[span.start : span.stop]).split())
