"""The standing block: which notes go into it, and how the model reads them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from windowseat.notes import Note
from windowseat.tokens import Count

HEAD, FOOT = "<notes>\nQuoted from earlier in this chat, oldest first:", "</notes>"
MISSES = 50  # notes that were too long for the room left, after which plain facts are not tried

# Control tokens look like <|im_end|>, <start_of_turn> or [INST] in every family, and so does our own </notes>.
TAG_OPENING = re.compile(r"<(?=[^\s<>]{1,64}>|[|｜/])|\[(?=/?[A-Za-z_][\w-]{2,32}\])")


def quote(text: str) -> str:
    """One line that can neither close its block nor be read as a control token."""
    return _defused(" ".join(text.split()))


def _defused(text: str) -> str:
    return TAG_OPENING.sub(r"\g<0> ", text)


def notes_block(notes: Sequence[Note]) -> str:
    if not notes:
        return ""
    in_order = sorted(notes, key=lambda note: note.sources[0])
    values = defaultdict(list)
    for note in in_order:
        if note.field:
            values[note.field].append(note.text)
    lines = [_line(note) for note in in_order if not note.field]
    lines += (quote(f"- {field}: {' '.join(found)}") for field, found in values.items())
    return "\n".join([HEAD, *lines, FOOT])


def _line(note: Note) -> str:
    if note.speaker == "system":  # the caller's own instruction, not remembered talk
        return f"- rule: {_defused(note.text)}"
    if note.speaker == "tool":
        return f"- called {quote(note.text)}"
    if note.by_model:
        return f'- {note.kind}, in short: "{quote(note.text)}"'
    answer = f' User: "{quote(note.answer)}"' if note.answer else ""
    return f'- {"rule" if note.rule else note.kind}, {note.speaker}: "{quote(note.text)}"{answer}'


def choose(ranked: Iterable[Note], count: Count, room: int, room_for_plain: int) -> tuple[Note, ...]:
    """The best notes that fit `room`. Plain facts may take `room_for_plain` of it."""
    chosen: list[Note] = []
    fields: set[str] = set()
    room, misses = room - count(f"{HEAD}\n{FOOT}"), 0
    for note in ranked:
        if not note.binds and misses > MISSES:
            continue
        cost = _cost(note, fields, count)
        if cost <= room and (note.binds or cost <= room_for_plain):
            chosen.append(note)
            fields.add(note.field)
            room -= cost
            room_for_plain -= 0 if note.binds else cost
        else:
            misses += 1
    return tuple(chosen)


def _cost(note: Note, fields: set[str], count: Count) -> int:
    if not note.field:
        return count(_line(note)) + 1
    return count(f" {note.text}") + (0 if note.field in fields else count(f"- {note.field}:") + 1)


def leaving_order(notes: Iterable[Note]) -> list[Note]:
    return sorted(notes, key=lambda note: (note.rule, note.score))
