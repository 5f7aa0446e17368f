"""What a model is asked for when it takes notes, and the check of each thing that it writes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import json_repair

from windowseat.conversation import Json
from windowseat.fitting.quoting import quote
from windowseat.language import identifiers, sentences, terms
from windowseat.language.patterns import is_impersonal, negates
from windowseat.statements import Reader
from windowseat.statements.statement import LIKELY
from windowseat.store import ItemKind, Location, StoredMessage

KINDS = ("fact", "decision", "todo")
MOST_ITEMS, LONGEST_ITEM = 5, 200
SUPPORT = 0.75  # the share of an item's words that its source must hold
NUMBER = re.compile(r"\d+")
ABOUT_THE_USER = re.compile(r"\b(?:the )?user(?:'s)?\b", re.IGNORECASE)

_LINE = {"type": "string", "maxLength": LONGEST_ITEM}
_NOTE = {
    "type": "object",
    "properties": {"text": _LINE, "kind": {"enum": list(KINDS)}},
    "required": ["text", "kind"],
}
ASKED = {  # no examples: small models copy them
    "notes": ("facts, decisions and open todos that will matter later, with their exact names and numbers", _NOTE),
    "about_user": ("lasting facts that the user stated about themselves", _LINE),
    "relationship": ("what the user said about their relationship with you", _LINE),
}


def schema(wanted: Sequence[str]) -> Json:
    lists = {name: {"type": "array", "items": ASKED[name][1], "maxItems": MOST_ITEMS} for name in wanted}
    return {"type": "object", "properties": lists, "required": list(wanted)}


def instruction(wanted: Sequence[str], subject: str) -> str:
    fields = "\n".join(f"- {name}: {ASKED[name][0]}" for name in wanted)
    return f"{subject}\nAnswer in JSON. Use the chat's own words and language. Leave out small talk.\n{fields}"


def on_recent_turns(block: Sequence[StoredMessage], count: int) -> str:
    return f'Take notes on our last {count} messages, from "{quote(block[0].text[:60])}" on.'


def on_lines(lines: Sequence[str], what: str) -> str:
    return "\n".join(["<text>", *map(quote, lines), "</text>", what])


@dataclass
class Checked:
    """What is left of an answer: its notes, and the user's statements that it pointed at."""

    notes: list[Json] = field(default_factory=list)
    picked: list[tuple[ItemKind, Location]] = field(default_factory=list)
    kept: int = 0
    dropped: int = 0


def check(answer: str, block: Sequence[StoredMessage], wanted: Sequence[str]) -> Checked:
    """Keeps what the block supports. Raises ValueError for an answer that is not what was asked for."""
    written = json_repair.loads(answer)
    if not isinstance(written, dict) or not isinstance(written.get("notes"), list):
        raise ValueError("its answer was not the JSON that it was asked for")
    checked = Checked()
    for name in wanted:
        entries = written.get(name)
        for entry in entries[:MOST_ITEMS] if isinstance(entries, list) else ():
            kept = _note(entry, block, checked) if name == "notes" else _claim(entry, name, block, checked)
            checked.kept += kept
            checked.dropped += not kept
    return checked


def _note(entry: object, block: Sequence[StoredMessage], checked: Checked) -> bool:
    match entry:
        case {"text": str(text), "kind": kind} if kind in KINDS and not text.endswith("?"):
            source = next((said for said in block if _supports(sentences(said.text), text)), None)
            if source and all(note["text"] != text for note in checked.notes):
                checked.notes.append({"kind": kind, "text": text, "speaker": source.role, "source": source.link.hex()})
                return True
    return False


def _claim(entry: object, name: str, block: Sequence[StoredMessage], checked: Checked) -> bool:
    """The model only points. What is stored is the user's own sentence, so nothing invented can become a fact."""
    kind: ItemKind = "fact" if name == "about_user" else "relationship"
    for said in (said for said in block if said.role == "user" and isinstance(entry, str)):
        for statement in Reader().read(said.text):
            is_own = statement.span.voice == "own" or (kind != "fact" and statement.span.voice != "pasted")
            is_doubtful = statement.is_question or statement.labels.supposed >= LIKELY or is_impersonal(statement.text)
            if is_own and not is_doubtful and _supports([statement.text], str(entry)):
                checked.picked.append((kind, Location(said.link, statement.span.start, statement.span.stop)))
                return True
    return False


def _supports(lines: Sequence[str], item: str) -> bool:
    """Nearly all its words, every number and identifier, and no "not" gained or lost."""
    source, words = " ".join(lines), terms(ABOUT_THE_USER.sub("", item))
    if len(words) < 2 or len(item) > LONGEST_ITEM or len(words & terms(source)) < SUPPORT * len(words):
        return False
    if not set(NUMBER.findall(item)) <= set(NUMBER.findall(source)) or any(i not in source for i in identifiers(item)):
        return False
    closest = max((clause for line in lines for clause in line.split(", ")), key=lambda line: len(words & terms(line)))
    return bool(negates(item)) == bool(negates(closest))
