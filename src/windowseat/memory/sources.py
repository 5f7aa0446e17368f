"""For reading only: the notes on a scope's latest chats, and the messages that a memory came from."""

from collections.abc import Iterator
from itertools import islice

from windowseat.conversation import Json
from windowseat.errors import NotFound
from windowseat.memory import views
from windowseat.memory.aside import places_set_aside
from windowseat.memory.ids import statements_named
from windowseat.memory.retrieval import note_context, notes_on
from windowseat.memory.state import ScopeState
from windowseat.notes import Note, NoteContext, NoteExtractor
from windowseat.statements import split
from windowseat.statements.statement import plain
from windowseat.store import Location, StoredMessage
from windowseat.store.records import short_id

CHATS = 20

Branch = tuple[list[StoredMessage], NoteContext]


def latest_branches(state: ScopeState) -> list[Branch]:
    return list(islice(_branches(state), CHATS))


def notes(branches: list[Branch], extractor: NoteExtractor) -> list[Json]:
    found = [_view(note, path) for path, context in branches for note in notes_on(path, extractor, context)]
    return list({(note["text"], note["sources"][0]): note for note in found if note["sources"]}.values())


def source(state: ScopeState, id: str) -> list[Json]:
    """The message with this id, or the one that this item came from, after the one before it."""
    log = state.sync()
    item = log.items.get(id) or state.view(log).named(id)
    if item and not item.message:
        raise NotFound("This was entered directly, so no message is its source.")
    at = statements_named(state.archive, short_id(item.message) if item and item.message else id)
    if at is None:
        raise NotFound("That message is no longer held. It was forgotten, or the setting keep left it off the disk.")
    found = state.archive.messages[at.link]
    shown = [message for message in islice(state.archive.path(found), 2) if message.text]
    return [{"role": m.role, "text": m.text, "time": m.time, "is_source": m is found} for m in reversed(shown)]


def _branches(state: ScopeState) -> Iterator[Branch]:
    """The latest branch of each chat, newest first."""
    aside = places_set_aside(state, state.sync())
    seen: set[str] = set()
    for last in sorted(state.archive.messages.values(), key=lambda message: message.time)[::-1]:
        if last.chat not in seen and last.link not in state.abandoned and last.link not in state.unanswered:
            path = list(state.archive.path(last))[::-1]
            seen.update(message.chat for message in path)
            yield path, note_context(state, [message.link for message in path], state.timeline(), aside)


def _view(note: Note, path: list[StoredMessage]) -> Json:
    stating = {path[at].digest: path[at] for at in note.sources if path[at].role == note.speaker}.values()
    return {
        "kind": "rule" if note.rule else note.kind,
        "text": note.text,
        "speaker": note.speaker,
        "answer": note.answer,
        "time": views.when(path[note.sources[0]].time),
        "sources": [short_id(message.link) for message in stating],
        "statements": [id for message in stating for id in _statements(note, message)],
    }


def _statements(note: Note, message: StoredMessage) -> list[str]:
    """The ids by which a note is forgotten. A model's note quotes nothing, so it goes with its message."""
    spans = [span for span in split(message.text, message.role) if plain(message.text, span) in note.text]
    return [Location(message.link, spans[0].start, spans[-1].stop).id] if spans else [short_id(message.link)]
