"""How the model reads the notes."""

from collections import defaultdict
from collections.abc import Container, Sequence

from windowseat.fitting.quoting import defused, quote, when_said
from windowseat.notes import Note

HEAD, FOOT = "<notes>\nQuoted from earlier in this chat, oldest first:", "</notes>"


def notes_block(notes: Sequence[Note]) -> str:
    if not notes:
        return ""
    in_order = sorted(notes, key=lambda note: note.sources[0])
    values = defaultdict(list)
    for note in in_order:
        if note.field:
            values[note.field].append(note.text)
    shown = {note.text for note in notes}
    lines = [note_line(note, shown) for note in in_order if not note.field]
    lines += (quote(f"- {field}: {' '.join(found)}") for field, found in values.items())
    return "\n".join([HEAD, *lines, FOOT])


def note_line(note: Note, shown: Container[str] = ()) -> str:
    """With what was said of it later, unless that is `shown` as a note of its own."""
    if note.speaker == "system":  # the caller's own instruction, not remembered talk
        return f"- rule: {defused(note.text)}"
    if note.speaker == "tool":
        return f"- called {quote(note.text)}"
    answer = f' User: "{quote(note.answer)}"' if note.answer else ""
    speaker = quote(note.name) or note.speaker
    later = "".join(f" Later: {_dated(*said)}" for said in note.later if said.text not in shown)
    return f"- {'rule' if note.rule else note.kind}, {speaker}: {_dated(note.text, note.date)}{answer}{later}"


def _dated(text: str, date: str) -> str:
    return f'"{quote(text)}" {when_said(date)}' if date else f'"{quote(text)}"'
