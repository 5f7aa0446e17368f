"""The block of notes: which notes go into it, and how the model reads them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

from windowseat.notes import Note
from windowseat.selection import select
from windowseat.tokens import Count

HEAD, FOOT = "<notes>\nQuoted from earlier in this chat, oldest first:", "</notes>"

# Control tokens look like <|im_end|> or <start_of_turn> in every family, and so does our own </notes>.
# In square brackets there are only Mistral's, such as [INST] and [TOOL_CALLS], GLM's and Ollama's mark for an image.
TAG_OPENING = re.compile(
    r"<(?=[^\s<>]{1,64}>|[|｜/])"
    r"|\[(?=/?(?:[A-Z]+(?:_[A-Z]+)+|INST|IMG|ARGS|THINK|PREFIX|MIDDLE|SUFFIX|AUDIO|TRANSCRIBE|[gs]?MASK|img-\d+)\])"
)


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
    date = f" (said {note.date})" if note.date else ""
    answer = f' User: "{quote(note.answer)}"' if note.answer else ""
    speaker = quote(note.name) or note.speaker
    return f'- {"rule" if note.rule else note.kind}, {speaker}: "{quote(note.text)}"{date}{answer}'


def choose(ranked: Sequence[Note], count: Count, room: int, room_for_plain: int) -> tuple[Note, ...]:
    """The best notes that fit `room`. Plain facts may take `room_for_plain` of it."""
    ranks = {id(note): rank for rank, note in enumerate(ranked)}

    def best(notes: Iterable[Note], budget: int) -> list[Note]:
        return select(notes, budget, value=lambda note: -ranks[id(note)], cost=partial(_cost, count))

    plain = best((note for note in ranked if not note.binds), room_for_plain)
    return tuple(best([*(note for note in ranked if note.binds), *plain], room - count(f"{HEAD}\n{FOOT}")))


def _cost(count: Count, note: Note, chosen: Sequence[Note]) -> int:
    if not note.field:
        return count(_line(note)) + 1
    has_line = any(other.field == note.field for other in chosen)
    return count(f" {note.text}") + (0 if has_line else count(f"- {note.field}:") + 1)


def leaving_order(notes: Iterable[Note]) -> list[Note]:
    return sorted(notes, key=lambda note: (note.rule, note.score))
