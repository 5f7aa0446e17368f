"""Notes on an agent's steps: what it called, how that went, and the identifiers that a later call may need."""

import json
import re
import textwrap
from collections.abc import Iterator
from heapq import nlargest

from windowseat.conversation import Message, compact
from windowseat.language import has, identifiers, sentences
from windowseat.notes.note import Note

HANDLES_A_MESSAGE = 40
UNNAMED = "mentioned"
ID_FIELD, TOKEN = re.compile(r"(?:(?:^|_)id|Id|ID)s?$"), re.compile(r"\S{1,100}")
BOOKKEEPING = re.compile(r"creat|updat|modif", re.IGNORECASE)  # when a record was written: long, and seldom asked for
DATE = re.compile(r"\d{4}-\d\d-")
STEP, FAILED_STEP = 3.0, 4.0
WEIGHTS = {"user": 5.0, "call": 4.0, "assistant": 3.0, "tool": 3.0}


def step_note(result: Message, at: int) -> Iterator[Note]:
    if call := result.answers:
        lines = sentences(result.text[:20_000])
        failure = next((line for line in lines if has("error", line)), "")
        outcome = failure or (lines[0] if len(result.text) <= 80 and lines else "")
        arguments = ", ".join(value if isinstance(value, str) else compact(value) for value in call.arguments.values())
        text = f"{call.name}({_clip(arguments, 60)})" + (f" gave {_clip(outcome, 120)}" if outcome else "")
        yield Note("fact", text, "tool", (at,), FAILED_STEP if failure else STEP)


def handles(message: Message, at: int) -> Iterator[Note]:
    """One note for each identifier. The deeper it lies in a result, the less it counts."""
    found = [(WEIGHTS["call"], field, value) for call in message.calls for _, field, value in _named(call.arguments)]
    for depth, field, value in _named(_parsed(message.own_text)):
        is_bookkeeping = bool(BOOKKEEPING.search(field) and DATE.match(value))
        found.append((WEIGHTS[message.role] - depth / 4 - 2 * is_bookkeeping, field, value))
    first: dict[str, Note] = {}
    for score, field, value in found:
        is_a_word = value.replace("_", "").isalpha() and value.islower()
        first.setdefault(value, Note("fact", value, "tool", (at,), score - 2 * is_a_word, field=field))
    yield from nlargest(HANDLES_A_MESSAGE, first.values(), key=lambda note: note.score)


def _parsed(text: str) -> object:
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else text
    except (ValueError, RecursionError):
        return text


def _named(root: object) -> Iterator[tuple[int, str, str]]:
    pending: list[tuple[int, str, object]] = [(0, UNNAMED, root)]
    while pending:
        depth, field, value = pending.pop()
        if isinstance(value, dict):
            pending += ((depth + 1, key[:40] or UNNAMED, item) for key, item in reversed(value.items()))
        elif isinstance(value, list):
            pending += ((depth, field, item) for item in reversed(value))
        elif isinstance(value, str | int) and ID_FIELD.search(field) and TOKEN.fullmatch(str(value)):
            yield depth, field, str(value)
        elif isinstance(value, str):
            yield from ((depth, field, found) for found in identifiers(value))


def _clip(text: str, width: int) -> str:
    return textwrap.shorten(text[: width * 2], width, placeholder="…")
