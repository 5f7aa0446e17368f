"""Gives each statement its labels, and tells how two statements relate.

A statement is first read alone. A user's is then read again, in its context. One with a vector is read with it.
For any other, the light reader stands in: the same models, trained without the vector.
A call to a network costs more than a row does, so many messages can be read at once.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice, pairwise
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from windowseat.conversation import Role
from windowseat.language.words import terms, words
from windowseat.statements import features
from windowseat.statements.split import Span, split
from windowseat.statements.statement import LIKELY, Context, Labels, Statement, plain, story_share

if TYPE_CHECKING:
    from windowseat.statements.networks import Floats, Heads, Network, Rows, Weights

T = TypeVar("T")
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


class Unlabelled(NamedTuple):
    """A statement that has no labels yet."""

    text: str
    span: Span
    vector: "Floats | None"
    by_user: bool


class Reader:
    """`vectors_of` gives the vectors that there are for a message's statements."""

    def __init__(self, vectors_of: Callable[[str], Vectors] = lambda _: {}, weights: "Weights | None" = None) -> None:
        self.vectors_of = vectors_of
        self._given = weights

    @cached_property
    def weights(self) -> "Weights":
        from windowseat.statements.networks import trained_weights  # a chat that fits its window needs no numpy

        return self._given or trained_weights()

    def read(self, text: str, role: Role = "user", spans: Sequence[Span] | None = None) -> list[Statement]:
        """All that a message says but for its code, or the given spans of it, each read alone."""
        return self.read_all([(text, role, split(text, role) if spans is None else spans)])[0]

    def read_all(self, messages: Sequence[tuple[str, Role, Sequence[Span]]]) -> list[list[Statement]]:
        unlabelled = [list(self._unlabelled(*message)) for message in messages]
        labelled = _grouped_like(unlabelled, self.labelled([line for lines in unlabelled for line in lines]))
        return [
            _with_dialogue(list(_voiced(statements, text)) if role == "user" else statements)
            for (text, role, _), statements in zip(messages, labelled, strict=True)
        ]

    def read_one(self, text: str, vector: "Floats | None" = None) -> Statement:
        """A text of the user's that counts as one statement, such as a pin."""
        vector = self.vectors_of(text).get(plain(text, Span(0, len(text)))) if vector is None else vector
        return self.labelled([Unlabelled(text, Span(0, len(text)), vector, by_user=True)])[0]

    def labelled(self, lines: Sequence[Unlabelled]) -> list[Statement]:
        from windowseat.statements.networks import label_inputs

        if not lines:
            return []
        spoken = [self._without_speaker(line.text) for line in lines]
        opinions = self.weights.label_grams.logits(list(map(features.tokens_of, spoken)))
        forms = [features.form(text, line.by_user) for text, line in zip(spoken, lines, strict=True)]
        rows = label_inputs(opinions, forms, [line.vector for line in lines])
        logits = self._logits(lambda heads: heads.labels, rows, [line.vector is not None for line in lines])
        return [
            Statement(line.text, line.span, terms(line.text), labels, topics, line.vector)
            for line, (labels, topics) in zip(lines, labels_from(logits), strict=True)
        ]

    def in_context(self, said: Sequence[Statement], context: Context, job: float = 0) -> list[Statement]:
        """A user's message, with each statement's labels revised by what stands around it."""
        return self.all_in_context([(said, context)], job)[0]

    def all_in_context(
        self, messages: Sequence[tuple[Sequence[Statement], Context]], job: float = 0
    ) -> list[list[Statement]]:
        from windowseat.statements.context import features_in_context, has_cue_for_doubt, revised_logits

        alone = [statement for said, _ in messages for statement in said]
        if not alone:
            return [[] for _ in messages]
        rows = features_in_context(
            [(part, context, job) for said, context in messages if said for part in _parts(said)]
        )
        have_vectors: list[bool] = []
        may_be_doubted: list[bool] = []
        for said, context in messages:  # one reader reads a whole message
            have_vectors += [all(statement.vector is not None for statement in said)] * len(said)
            may_be_doubted += [has_cue_for_doubt(said, context, job)] * len(said) if said else []
        revisions = self._logits(lambda heads: heads.context, rows, have_vectors)
        logits = revised_logits(alone, revisions, may_be_doubted)
        revised = [statement.with_labels(*found) for statement, found in zip(alone, labels_from(logits), strict=True)]
        return _grouped_like((said for said, _ in messages), revised)

    def worth(self, said: Sequence[Sequence[Statement]], roles: Sequence[Role]) -> list[list[float]]:
        """For each statement of consecutive messages, the log-odds that it will matter much later."""
        rows = []
        for before, own, reply, role in zip([(), *said], said, [*said[1:], ()], roles, strict=False):
            rows += features.surroundings(own, role == "user", before, reply)
        have_vectors = [statement.vector is not None for own in said for statement in own]
        return _grouped_like(said, self._logits(lambda heads: heads.worth, rows, have_vectors)[:, 0].tolist())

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
        if abs(old.labels.third - new.labels.third) >= LIKELY:  # "My mother lives there" does not repeat "I do"
            return relation._replace(repeats=0)
        return relation

    def _logits(self, head: Callable[["Heads"], "Network"], rows: "Rows", have_vectors: Sequence[bool]) -> "Floats":
        """Of the full reader's network for the rows with vectors, and of the light one's for the others."""
        from windowseat.statements.networks import by_either

        return by_either(head(self.weights.full), head(self.weights.light), rows, have_vectors)

    def _unlabelled(self, text: str, role: Role, spans: Sequence[Span]) -> Iterator[Unlabelled]:
        vectors = self.vectors_of(text)
        for span in spans:
            if span.voice != "code":
                said = plain(text, span)
                yield Unlabelled(said, span, vectors.get(said), role == "user")

    def _without_speaker(self, text: str) -> str:
        """With its colon, any line of a group chat would look like "Remember this: …"."""
        found = PREFIX.match(text)
        return text[found.end() :] if found and self.is_name(found[1]) else text


def labels_from(logits: "Floats") -> list[tuple[Labels, "Floats"]]:
    """For each row, the labels and the topics."""
    from windowseat.statements.networks import sigmoid

    scores = sigmoid(logits)
    count = len(Labels._fields)
    topics = scores[:, count:] / scores[:, count:].sum(axis=1, keepdims=True).clip(1e-6)
    return list(zip(map(Labels._make, scores[:, :count].tolist()), topics, strict=True))


def _grouped_like(groups: Iterable[Sequence[object]], values: Iterable[T]) -> list[list[T]]:
    remaining = iter(values)
    return [list(islice(remaining, len(group))) for group in groups]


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
    """Whether it announces a text. A blank line after it is a sign of its own."""
    labels, stop = statement.labels, statement.span.stop
    stands_apart = text[stop : stop + 5].count("\n") > 1
    return labels.intro >= max(LIKELY / 2 if stands_apart else LIKELY, labels.rule, labels.todo, labels.fact)


def _voiced(statements: list[Statement], text: str) -> Iterator[Statement]:
    """Marks as pasted what the user announces as such, and the middle of a long message."""
    last_paragraph = text.rfind("\n\n")
    has_own_end = last_paragraph > 0 and len(text) - last_paragraph <= OWN_PARAGRAPH
    own_until = _end_of_own_opening(statements, text, has_own_end)
    for at, statement in enumerate(statements):
        span = statement.span
        is_request = has_own_end and span.start > last_paragraph and statement.labels.ask >= LIKELY
        if span.voice == "own" and span.start > own_until and not is_request:
            statement = replace(statement, span=span._replace(voice="pasted"))
        elif span.voice == "own" and _introduces(statement, text):
            own_until = min(own_until, _start_of_unmarked_text(statement, statements[at + 1 : at + 8], text))
        yield statement


def _end_of_own_opening(statements: Sequence[Statement], text: str, has_own_end: bool) -> int:
    """A long block has an opening of the user's only if no request follows it, and it begins as a user would."""
    if len(text) <= LONG_MESSAGE:
        return len(text)
    first_line = text.partition("\n")[0]
    if len(first_line) <= LONG_MESSAGE:
        return min(len(first_line), OWN_PARAGRAPH)
    opening = (statement.labels for statement in statements if statement.span.start <= OWN_PARAGRAPH)
    sounds_own = any(max(labels.ask, labels.intro, labels.fact, labels.remember) >= LIKELY for labels in opening)
    return OWN_PARAGRAPH if sounds_own and not has_own_end else -1


def _start_of_unmarked_text(intro: Statement, following: Sequence[Statement], text: str) -> int:
    """Where the announced text begins. If marks of its own say that, such as quotes or a fence, the message's end."""
    stop = intro.span.stop
    line_end = stop if intro.text.endswith((":", "：")) else text.find("\n", stop, stop + OWN_PARAGRAPH)
    first = next((later.span for later in following if later.span.start > line_end), None)
    if line_end < 0 or not first or first.voice != "own" or text[line_end : first.start].strip():
        return len(text)
    return line_end
