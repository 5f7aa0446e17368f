"""Gives each statement its labels, and tells how two statements relate.

A statement is first read alone. A user's is then read again, in its context. One with a vector is read with it.
For any other, the light reader stands in: the same models, fitted without the vector.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from windowseat.conversation import Role
from windowseat.language.words import terms, words
from windowseat.statements import features
from windowseat.statements.split import Span, split
from windowseat.statements.statement import LIKELY, Context, Labels, Statement, plain, story_share

if TYPE_CHECKING:
    from windowseat.statements.networks import Floats, Heads, Network, Weights

Vectors = Mapping[str, "Floats"]  # by a statement's text

PREFIX = re.compile(r"^([^\W\d_a-z][\w.'-]{0,24}(?: [A-Z][\w.'-]{1,24}){0,2})[:：] ", re.MULTILINE)
PROBE = "The train leaves early in the morning."
LONG_MESSAGE = 1_500  # characters. Its middle is mostly somebody else's words.
OWN_PARAGRAPH = 400  # characters
CODE = 20  # characters between two statements, which can only be code


class Relation(NamedTuple):
    """How likely a later statement is to say the same as an earlier one, or to change or end it."""

    repeats: float
    changes: float


class Reader:
    """`vectors_of` gives the vectors that there are for a message's statements."""

    def __init__(self, vectors_of: Callable[[str], Vectors] = lambda _: {}, weights: "Weights | None" = None) -> None:
        self.vectors_of, self._given = vectors_of, weights

    @cached_property
    def weights(self) -> "Weights":
        from windowseat.statements.networks import fitted  # a chat that fits its window needs no numpy

        return self._given or fitted()

    def read(self, text: str, role: Role = "user", spans: Sequence[Span] | None = None) -> list[Statement]:
        """All that a message says but for its code, or the given spans of it, each read alone."""
        spans = [span for span in (split(text, role) if spans is None else spans) if span.voice != "code"]
        statements = self.labelled([plain(text, span) for span in spans], spans, self.vectors_of(text), role == "user")
        return _with_dialogue(list(_voiced(statements, text)) if role == "user" else statements)

    def read_one(self, text: str, vector: "Floats | None" = None) -> Statement:
        """A text of the user's that counts as one statement, such as a pin."""
        vectors = self.vectors_of(text) if vector is None else {text: vector}
        return self.labelled([text], [Span(0, len(text))], vectors, by_user=True)[0]

    def labelled(self, texts: list[str], spans: Sequence[Span], vectors: Vectors, by_user: bool) -> list[Statement]:
        spoken = list(map(self._without_speaker, texts))
        opinions = self.weights.label_grams.logits(list(map(features.tokens_of, spoken))).tolist()
        own_vectors = list(map(vectors.get, texts))
        rows = [
            [*opinion, *features.form(said, by_user), *([] if vector is None else vector.tolist())]
            for opinion, said, vector in zip(opinions, spoken, own_vectors, strict=True)
        ]
        logits = self._logits(lambda heads: heads.labels, rows, [vector is not None for vector in own_vectors])
        return [
            Statement(text, span, terms(text), labels, topics, vector)
            for text, span, (labels, topics), vector in zip(texts, spans, labels_from(logits), own_vectors, strict=True)
        ]

    def in_context(self, said: Sequence[Statement], context: Context, job: float = 0) -> list[Statement]:
        """A user's message, with each statement's labels revised by what stands around it."""
        from windowseat.statements.context import features_in_context, logits_of

        if not said:
            return []
        network = self._heads(all(statement.vector is not None for statement in said)).context
        rows = [row for part in _parts(said) for row in features_in_context(part, context, job)]
        revised = labels_from(logits_of(said) + network.logits(rows))
        # A "she" needs its frame wherever it stands.
        return [
            replace(alone, labels=labels._replace(leans=max(labels.leans, alone.labels.leans)), topics=topics)
            for alone, (labels, topics) in zip(said, revised, strict=True)
        ]

    def worth(
        self, before: Sequence[Statement], own: Sequence[Statement], reply: Sequence[Statement], by_user: bool
    ) -> list[float]:
        """For each of a message's statements, the log-odds that it will matter much later."""
        rows = features.surroundings(own, by_user, before, reply)
        logits = self._logits(lambda heads: heads.worth, rows, [statement.vector is not None for statement in own])
        return [float(row[0]) for row in logits]

    def relations(self, pairs: Sequence[tuple[Statement, Statement]]) -> list[Relation]:
        """Each pair is an earlier statement and a later one."""
        from windowseat.statements.networks import sigmoid

        weights = self.weights
        opinions = weights.relation_grams.logits([features.difference(old.text, new.text) for old, new in pairs])
        contrasts = (features.contrast(old, new, weights.frame_terms, weights.person_terms) for old, new in pairs)
        rows = [[*opinion, *contrast] for opinion, contrast in zip(opinions.tolist(), contrasts, strict=True)]
        have_vectors = [old.vector is not None and new.vector is not None for old, new in pairs]
        chances = sigmoid(self._logits(lambda heads: heads.relation, rows, have_vectors)).tolist()
        return [self._checked(old, new, Relation(*row)) for (old, new), row in zip(pairs, chances, strict=True)]

    def value_of(self, text: str) -> frozenset[str]:
        """The terms that tell a fact from others of its kind: "walnut" in "I'm allergic to walnuts"."""
        found = terms(text)
        codes = frozenset(term for term in found if len(term) > 2 and any(map(str.isdigit, term)))
        value = codes or found - self.weights.frame_terms - self.weights.request_terms
        return found if all(term.isdigit() and len(term) <= 2 for term in value) else value

    def is_name(self, prefix: str) -> bool:
        """As in "Ana: Hello", and not in "Note: Hello"."""
        is_common = self.weights.common_words.issuperset(prefix.lower().split())
        return not is_common and self.weights.request_terms.isdisjoint(terms(prefix))

    def _checked(self, old: Statement, new: Statement, relation: Relation) -> Relation:
        if old.terms == new.terms and words(old.text) == words(new.text):
            return Relation(1, 0)
        old_people, new_people = old.terms & self.weights.person_terms, new.terms & self.weights.person_terms
        is_of_another = bool(old_people and new_people) and old_people.isdisjoint(new_people)
        if is_of_another or (_is_allergy(old) and self.value_of(old.text) != self.value_of(new.text)):
            return Relation(*(min(chance, LIKELY / 2) for chance in relation))  # too risky to take as history
        return relation

    def _logits(
        self, head: Callable[["Heads"], "Network"], rows: Sequence[Sequence[float]], have_vectors: Sequence[bool]
    ) -> "Floats":
        """Of the full reader's network for the rows with vectors, and of the light one's for the others."""
        from windowseat.statements.networks import by_either

        return by_either(head(self.weights.full), head(self.weights.light), rows, have_vectors)

    def _without_speaker(self, text: str) -> str:
        """With its colon, any line of a group chat would look like "Remember this: …"."""
        found = PREFIX.match(text)
        return text[found.end() :] if found and self.is_name(found[1]) else text

    def _heads(self, has_vector: bool) -> "Heads":
        return self.weights.full if has_vector else self.weights.light


def job_score(system_prompt: Statement | None, has_schema: bool) -> float:
    """How far a request's shape is that of a program's job. Some assistants answer in JSON too."""
    return (2 * (system_prompt.labels.job if system_prompt else 0) + has_schema) / 3


def labels_from(logits: "Floats") -> list[tuple[Labels, "Floats"]]:
    """For each row, the labels and the topics."""
    from windowseat.statements.networks import sigmoid

    scores, count = sigmoid(logits), len(Labels._fields)
    topics = scores[:, count:] / scores[:, count:].sum(axis=1, keepdims=True).clip(1e-6)
    return list(zip(map(Labels._make, scores[:, :count].tolist()), topics, strict=True))


def _is_allergy(statement: Statement) -> bool:
    return statement.labels.fact >= LIKELY and statement.topic == "allergy"


def _parts(said: Sequence[Statement]) -> list[Sequence[Statement]]:
    """What is handed over within marks, such as a fence, ends with them. The words after it are read afresh."""
    starts = (
        at
        for at, (last, span) in enumerate(pairwise(statement.span for statement in said), 1)
        if span.voice == "own" and (last.voice == "pasted" or span.start - last.stop >= CODE)
    )
    return [said[start:stop] for start, stop in pairwise([0, *starts, len(said)])]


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
    has_own_end = last_break > 0 and len(text) - last_break <= OWN_PARAGRAPH
    own_until = len(text) if len(text) <= LONG_MESSAGE else min(first_break % len(text), OWN_PARAGRAPH)
    if has_own_end and first_break > LONG_MESSAGE:  # the request comes after the text
        own_until = -1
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
