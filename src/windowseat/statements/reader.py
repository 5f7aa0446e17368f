"""Gives each statement its labels, and tells how two statements relate.

A statement with a vector is read with it. For any other, the light reader stands in: the same models,
fitted without the vector.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from windowseat.conversation import Role
from windowseat.language import terms
from windowseat.statements import features
from windowseat.statements.split import Span, split
from windowseat.statements.statement import LIKELY, ONE_VALUE, Labels, Statement, plain, story_share

if TYPE_CHECKING:
    from windowseat.statements.networks import Floats, Heads, Weights

Vectors = Mapping[str, "Floats"]  # by a statement's text

PREFIX = re.compile(r"^([^\W\d_a-z][\w.'-]{0,24}(?: [A-Z][\w.'-]{1,24}){0,2})[:：] ", re.MULTILINE)
PROBE = "The train leaves early in the morning."
RELATED, RELATED_TO_A_CHANGE = 0.35, 0.15  # cosines. A change is often told in quite other words.
LONG_MESSAGE = 1_500  # characters. Its middle is mostly somebody else's words.
OWN_PARAGRAPH = 400  # characters


class Relation(NamedTuple):
    """How likely a newer statement is to say the same as an older one, or to end it. Otherwise both hold."""

    repeats: float
    replaces: float


class Reader:
    """`vectors_of` gives the vectors that there are for a message's statements."""

    def __init__(self, vectors_of: Callable[[str], Vectors] = lambda _: {}, weights: "Weights | None" = None) -> None:
        self.vectors_of, self._given = vectors_of, weights

    @cached_property
    def weights(self) -> "Weights":
        from windowseat.statements.networks import fitted  # a chat that fits its window needs no numpy

        return self._given or fitted()

    def read(self, text: str, role: Role = "user") -> list[Statement]:
        """All that a message says, but for its code."""
        spans = [span for span in split(text, role) if span.voice != "code"]
        statements = self.labelled([plain(text, span) for span in spans], spans, self.vectors_of(text), role == "user")
        return _with_dialogue(list(_voiced(statements, text)) if role == "user" else statements)

    def read_one(self, text: str) -> Statement:
        """A text of the user's that counts as one statement, such as a pin."""
        return self.labelled([text], [Span(0, len(text))], self.vectors_of(text), by_user=True)[0]

    def labelled(self, texts: list[str], spans: list[Span], vectors: Vectors, by_user: bool) -> list[Statement]:
        from windowseat.statements.networks import sigmoid

        statements, count = [], len(Labels._fields)
        spoken = list(map(self._without_speaker, texts))
        opinions = self.weights.label_grams.logits(list(map(features.tokens_of, spoken)))
        for text, words, span, opinion in zip(texts, spoken, spans, opinions, strict=True):
            vector = vectors.get(text)
            signs = [*opinion.tolist(), *features.form(words, by_user), *([] if vector is None else vector.tolist())]
            scores = sigmoid(self._heads(vector is not None).labels.logits(signs))
            labels, topics = Labels(*scores[:count].tolist()), scores[count:] / max(scores[count:].sum(), 1e-6)
            statements.append(Statement(text, span, frozenset(terms(text)), labels, topics, vector))
        return statements

    def worth(
        self, before: Sequence[Statement], own: Sequence[Statement], reply: Sequence[Statement], by_user: bool
    ) -> list[float]:
        """For each of a message's statements, the log-odds that it will matter much later."""
        signs = (features.surroundings(statement, by_user, before, own, reply) for statement in own)
        return [
            float(self._heads(s.vector is not None).worth.logits(row)[0]) for s, row in zip(own, signs, strict=True)
        ]

    def relation(self, old: Statement, new: Statement) -> Relation:
        from windowseat.statements.networks import sigmoid

        if old.text.casefold().rstrip(".!。") == new.text.casefold().rstrip(".!。"):
            return Relation(1, 0)
        if not _may_relate(old, new):
            return Relation(0, 0)
        first = self.weights.relation_grams.logits([features.difference(old.text, new.text)])[0].tolist()
        pairs = {} if old.vector is None or new.vector is None else {True: (old, new)}
        if not pairs or old.terms & new.terms:  # the light reader errs in other ways, but needs words in common
            pairs[False] = replace(old, vector=None), new
        opinions = [
            sigmoid(self._heads(is_full).relation.logits([*first, *features.contrast(*pair, self.weights.frame_terms)]))
            for is_full, pair in pairs.items()
        ]
        repeats, replaces = (float(sum(scores)) / len(opinions) for scores in zip(*opinions, strict=True))
        is_vital = old.labels.fact >= LIKELY and old.topic in ("allergy", "health")
        if is_vital and replaces >= LIKELY and self.value_of(old.text) != self.value_of(new.text):
            replaces = 0  # to hide one of these by mistake could do harm, so only its own denial ends it
        return Relation(repeats, replaces)

    def value_of(self, text: str) -> frozenset[str]:
        """The terms that tell a fact from others of its kind: "walnut" in "I'm allergic to walnuts"."""
        found = frozenset(terms(text))
        codes = frozenset(term for term in found if len(term) > 2 and any(map(str.isdigit, term)))
        value = codes or found - self.weights.frame_terms - self.weights.request_terms
        return found if all(term.isdigit() and len(term) <= 2 for term in value) else value

    def is_name(self, prefix: str) -> bool:
        """As in "Ana: Hello", and not in "Note: Hello"."""
        is_common = self.weights.common_words.issuperset(prefix.lower().split())
        return not is_common and self.weights.request_terms.isdisjoint(terms(prefix))

    def _without_speaker(self, text: str) -> str:
        """With its colon, any line of a group chat would look like "Remember this: …"."""
        found = PREFIX.match(text)
        return text[found.end() :] if found and self.is_name(found[1]) else text

    def _heads(self, has_vector: bool) -> "Heads":
        return self.weights.full if has_vector else self.weights.light


def _may_relate(old: Statement, new: Statement) -> bool:
    """Whatever the model says, there must be something in common: a word, a topic with one value, or the meaning."""
    are_facts = min(old.labels.fact, new.labels.fact) >= LIKELY
    if old.terms & new.terms or (are_facts and old.topic == new.topic and old.topic in ONE_VALUE):
        return True
    needed = RELATED_TO_A_CHANGE if max(new.labels.reversal, new.labels.done) >= LIKELY else RELATED
    return old.vector is not None and new.vector is not None and float(old.vector @ new.vector) >= needed


def _with_dialogue(said: list[Statement]) -> list[Statement]:
    """In a story of the speaker's own, what stands in quotation marks is part of the telling."""
    if story_share(said) < LIKELY or any(statement.span.voice == "pasted" for statement in said):
        return said
    return [replace(s, span=s.span._replace(voice="fiction")) if s.span.voice == "quoted" else s for s in said]


def _introduces(statement: Statement, text: str) -> bool:
    """A blank line after it is a sign of its own."""
    labels, stands_apart = statement.labels, text[statement.span.stop : statement.span.stop + 5].count("\n") > 1
    return labels.intro >= max(LIKELY / 2 if stands_apart else LIKELY, labels.rule, labels.todo, labels.fact)


def _voiced(statements: list[Statement], text: str) -> Iterator[Statement]:
    """Marks as pasted what the user announces as such, and the middle of a long message."""
    first_break, last_break = text.find("\n"), text.rfind("\n\n")
    own_until = len(text) if len(text) <= LONG_MESSAGE else min(first_break % len(text), OWN_PARAGRAPH)
    has_own_end = last_break > 0 and len(text) - last_break <= OWN_PARAGRAPH
    for at, statement in enumerate(statements):
        start, stop, voice, _ = statement.span
        is_request = has_own_end and start > last_break and statement.labels.ask >= LIKELY
        if voice == "own" and start > own_until and not is_request:
            statement = replace(statement, span=statement.span._replace(voice="pasted"))
        elif voice == "own" and _introduces(statement, text):
            line_end = stop if statement.text.endswith((":", "：")) else text.find("\n", stop, stop + OWN_PARAGRAPH)
            after = next((later.span for later in statements[at + 1 : at + 8] if later.span.start > line_end), None)
            is_delimited = not after or after.voice != "own" or text[line_end : after.start].strip()
            own_until = own_until if line_end < 0 or is_delimited else min(own_until, line_end)
        yield statement
