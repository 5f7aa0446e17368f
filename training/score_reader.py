"""Prints precision and recall of both readers on one part of the data: of the whole path, and of the bare labels."""

import sys
from collections import defaultdict
from itertools import combinations

import data
import labels
from encoding import default_encoder
from memories import Remembered

from windowseat.memory.log import INSTRUCTION
from windowseat.statements import Labels, Reader, Span
from windowseat.statements.reader import Unlabelled
from windowseat.statements.statement import LIKELY


def figures(outcomes):
    """Of pairs: whether it was found, and whether it is so."""
    right = sum(found and is_so for found, is_so in outcomes)
    found, are_so = (sum(column) for column in zip(*outcomes, strict=True))
    return right / max(found, 1), right / max(are_so, 1), are_so


def table(title, outcomes):
    """`outcomes` are triples of a row's name, a language and a pair."""
    rows = defaultdict(lambda: defaultdict(list))
    for name, language, outcome in outcomes:
        for group in ("all", language if language in ("en", "ko") else "others"):
            rows[name][group].append(outcome)
    groups = ("all", "en", "ko", "others")
    print(f"\n{title}: precision/recall (how many are so)\n{'':24}", *(f"{group:16}" for group in groups))
    for name, by_group in rows.items():
        cells = ("{:.2f}/{:.2f} ({})".format(*figures(by_group[group])) if by_group[group] else "" for group in groups)
        print(f"{name:24}", *(f"{cell:16}" for cell in cells))


def whole_path(lives, embed):
    """From the chats to the log: what entered it and as what, its frames and links, and what stayed out."""
    for life in lives:
        memory = Remembered(embed).live(life)
        view, lines = (
            memory.state.timeline().view,
            [line for line in life.lines if line.by_user and line in memory.places],
        )
        kept = [line for line in lines if memory.state.archive.messages[memory.places[line].link].text]
        items = {line: item for line in kept if (item := memory.item_of(line))}
        outcomes = [
            ("off the record", line not in kept, line.has("private"))
            for line in lines
            if line.has("private") or _is_in_the_open(line, life)
        ]
        for line in kept:
            item = items.get(line)
            kind, is_rule = item and item.kind, bool(item) and item.slot == INSTRUCTION
            outcomes += [
                ("in the timeline", bool(item), any(map(line.has, ("life", "standing", "remember")))),
                (
                    "listed as a fact",
                    kind == "fact" and not is_rule,
                    line.has("fact") and not (line.has("todo") or line.has("plan")),
                ),
                (
                    "a todo or a plan",
                    kind in ("todo", "plan"),
                    line.has("life") and (line.has("todo") or line.has("plan")),
                ),
                ("a rule for all chats", is_rule, line.has("standing")),
                ("pinned", bool(item) and item.id in view.pins, line.has("remember")),
            ]
            if item:
                outcomes.append(("has a frame", bool(item.frame), line.has("dependent")))
            if line.has("supposed") and not line.has("life"):
                outcomes.append(("not theirs, and left out", not item, True))
        later = _later_lines(kept)
        for line, item in items.items():
            needs = {needed.id for needed in view.later(item) if needed.order > item.order}
            ends = [items.get(other) for other in later[line]]
            outcomes.append(
                (
                    "shown with its change",
                    bool(needs) and (not ends or any(end and end.id in needs for end in ends)),
                    bool(ends),
                )
            )
            is_repeated = any(line.numbers() & other.numbers("same") for other in kept)
            outcomes.append(("listed as history", not view.is_current(item), bool(ends) or is_repeated))
        yield from ((name, life.language, outcome) for name, *outcome in outcomes)


def _is_in_the_open(line, life):
    return not any(other.has("private") for chat in life.chats if line in chat.lines for other in chat.lines)


def _later_lines(lines):
    """For each line, those that end it, or end those."""
    later = defaultdict(list)
    for old, new in reversed(list(combinations(lines, 2))):
        if old.numbers() & new.numbers("ends"):
            later[old] += [new, *later[new]]
    return later


def bare_labels(lines, embed):
    vectors, reader = embed([line.text for line in lines]) if embed else {}, Reader()
    for line in lines:
        unknown = labels.complete(line, is_of_chat=False)
        (statement,) = reader.labelled(
            [Unlabelled(line.text, Span(0, len(line.text)), vectors.get(line.text), line.by_user)]
        )
        for label, score in zip(Labels._fields, statement.labels, strict=True):
            if label not in unknown and not (labels.needs_context(line) and label in labels.BY_CONTEXT):
                yield label, line.language, (score >= LIKELY, line.has(label))


def bare_relations(pairs, embed):
    vectors = embed([text for pair in pairs for text in pair[2:]]) if embed else {}
    reader = Reader(lambda _: vectors)
    for language, relation, old, new in pairs:
        (found,) = reader.relations([(reader.read_one(old), reader.read_one(new))])
        yield "changes", language, (found.changes >= LIKELY, relation == "replaces")
        yield "repeats", language, (found.repeats >= LIKELY, relation == "same")


if __name__ == "__main__":
    part = sys.argv[1] if sys.argv[1:] else "dev"
    for name, embed in (("light", None), ("full", default_encoder())):
        lives = data.lives(part)
        table(f"The {name} reader, from chats to the log", whole_path(lives, embed))
        lines = [*data.lines(part), *(line for life in lives for line in life.lines)]
        table(
            f"The {name} reader, on a sentence alone",
            [*bare_labels(lines, embed), *bare_relations(data.pairs(part), embed)],
        )
