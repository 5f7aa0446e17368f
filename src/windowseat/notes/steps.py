"""Notes on an agent's steps: what it called, how that went, and the identifiers that a later call may need."""

import json
import re
import textwrap
from collections.abc import Iterator
from heapq import nlargest

from windowseat.conversation import Message, compact
from windowseat.language import identifiers
from windowseat.notes.actions import action_of, leaves
from windowseat.notes.note import Note
from windowseat.notes.source import is_source, names

IDENTIFIERS_A_MESSAGE = 40
UNNAMED = "mentioned"
ID_FIELD = re.compile(r"(?:(?:^|_)id|Id|ID)s?$")
TOKEN = re.compile(r"\S{1,100}")
BOOKKEEPING = re.compile(r"creat|updat|modif", re.IGNORECASE)  # when a record was written: long, and seldom asked for
DATE = re.compile(r"\d{4}-\d\d-")
STEP = 3.0  # a score
FAILED_STEP = 4.0
WEIGHTS = {"user": 5.0, "call": 4.0, "assistant": 3.0, "tool": 3.0}


def step_notes(result: Message, at: int) -> Iterator[Note]:
    """A line for the call and its outcome. A plan gets none: only the latest counts, and the working set has that."""
    call = result.answers
    action = action_of(result)
    if call and action.kind != "plan":
        is_short = len(result.text) <= 80 and action.kind == "other"
        outcome = action.failure or (result.text if is_short else "")
        arguments = ", ".join(action.paths) or _clip(", ".join(map(_written, call.arguments.values())), 60)
        text = f"{call.name}({arguments})" + (f" gave {_clip(outcome, 120)}" if outcome.strip() else "")
        yield Note("fact", text, "tool", (at,), FAILED_STEP if action.failure else STEP)


def identifier_notes(message: Message, at: int) -> Iterator[Note]:
    """One note for each identifier. The deeper it lies in a result, the less it counts."""
    found = [("call", 0, field, value) for call in message.calls for _, field, value in _named(call.arguments)]
    if not (is_source(message.own_text) or (message.answers and action_of(message).paths)):  # a file can be read again
        found += ((message.role, *entry) for entry in _named(_parsed(message.own_text)))
    first: dict[str, Note] = {}
    for source, depth, field, value in found:
        if value not in first:
            is_a_word = value.replace("_", "").isalpha() and value.islower()
            is_bookkeeping = source != "call" and bool(BOOKKEEPING.search(field) and DATE.match(value))
            score = WEIGHTS[source] - depth / 4 - (2 if is_bookkeeping or is_a_word else 0)
            first[value] = Note("fact", value, "tool", (at,), score, field=field)
    yield from nlargest(IDENTIFIERS_A_MESSAGE, first.values(), key=lambda note: note.score)


def _parsed(text: str) -> object:
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else text
    except (ValueError, RecursionError):
        return text


def _named(root: object) -> Iterator[tuple[int, str, str]]:
    """The identifiers in a JSON value, each after its depth and the name of its field."""
    for depth, key, value in leaves(root):
        field = key[:40] or UNNAMED
        if isinstance(value, str | int) and ID_FIELD.search(field) and TOKEN.fullmatch(str(value)):
            yield depth, field, str(value)
        elif isinstance(value, str) and field != UNNAMED and "\n" in value:  # code, of which the names matter
            yield from ((depth, UNNAMED, found) for found in names(value))
        elif isinstance(value, str):
            yield from ((depth, field, found) for found in identifiers(value))


def _written(value: object) -> str:
    return value if isinstance(value, str) else compact(value)


def _clip(text: str, width: int) -> str:
    return textwrap.shorten(text[: width * 2], width, placeholder="…")
