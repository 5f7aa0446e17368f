"""How the model reads the notes: quoted, in the order in which they were said, and with no guess at what they mean."""

import math
from collections.abc import Sequence
from functools import lru_cache

from windowseat.fitting.quoting import defused, quote, when_said
from windowseat.notes import Note
from windowseat.notes.note import Later

HEAD, FOOT = "<notes>\nQuoted from earlier in this chat, oldest first:", "</notes>"


@lru_cache(maxsize=8)  # each plan that is weighed asks for it
def notes_block(notes: tuple[Note, ...]) -> str:
    return "\n".join([HEAD, *note_lines(notes), FOOT]) if notes else ""


def note_lines(notes: Sequence[Note]) -> dict[str, list[Note]]:
    """Each line, with the notes that it stands for. Identifiers that went by the same name share one."""
    placed: list[tuple[tuple[float, int], str, Note]] = []
    fields: dict[str, list[Note]] = {}
    texts = {note.text for note in notes}
    quoted_later = [later for note in notes for later in note.later if later.text not in texts]
    for note in sorted(notes, key=lambda note: note.sources[0]):
        if note.field:
            fields.setdefault(note.field, []).append(note)
            continue
        whole = next((later for later in quoted_later if _says_all(later, note)), None)
        placed.append(((note.sources[0], note.start), later_line(whole) if whole else note_line(note), note))
        for later in note.later:
            if later.text not in texts:
                placed.append(((math.inf if later.at is None else later.at, later.start), later_line(later), note))
    lines = {line: [note] for _, line, note in sorted(placed, key=lambda entry: entry[0])}
    return lines | {quote(f"- {field}: {' '.join(n.text for n in same)}"): same for field, same in fields.items()}


def note_line(note: Note) -> str:
    if note.speaker == "system":  # the caller's own instruction, not remembered talk
        return f"- rule: {defused(note.text)}"
    if note.speaker == "tool":
        return f"- called {quote(note.text)}"
    answer = f' user: "{quote(note.answer)}"' if note.answer else ""
    return f"{quote(note.name) or note.speaker}: {_dated(note.text, note.date)}{answer}"


def later_line(later: Later) -> str:
    where = " in another chat" if later.at is None else ""
    return f"{later.speaker}{where}: {_dated(later.text, later.date)}"


def _says_all(later: Later, note: Note) -> bool:
    """A change comes with its frame, so its line may hold a note on the same message."""
    return later.at == note.sources[0] and note.text in later.text and not (note.answer or note.name or note.date)


def _dated(text: str, date: str) -> str:
    return f'"{quote(text)}" {when_said(date)}' if date else f'"{quote(text)}"'
