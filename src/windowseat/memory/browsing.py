"""A scope's memory as the inspector shows it: its lists, the notes on its latest chats, and each entry's source."""

import asyncio
from collections.abc import Iterator
from itertools import islice

from windowseat.conversation import Json
from windowseat.errors import NotFound
from windowseat.language.secrets import MASKED
from windowseat.language.sentences import sentences
from windowseat.memory import aside, chats, views
from windowseat.memory.profile import profile
from windowseat.memory.retrieval import note_context, notes_on
from windowseat.memory.scope import ScopeMemory
from windowseat.memory.state import ScopeState
from windowseat.notes import Note, NoteContext, NoteExtractor
from windowseat.statements import Reader, split
from windowseat.statements.statement import plain
from windowseat.store import Location, StoredMessage
from windowseat.store.records import short_id

CHATS = 20  # of which notes are shown

Branch = tuple[list[StoredMessage], NoteContext]


def stamp(state: ScopeState) -> int:
    """A number that changes whenever the overview may have."""
    state.sync()
    answered = len(state.archive.messages) - len(state.unanswered)
    is_read = state.archive.without_vectors.keys() <= state.unanswered
    return hash((state.revision, state.edition, answered, is_read))


async def overview(memory: ScopeMemory) -> Json:
    """Notes are not stored, so they are taken anew, and outside the queue, where a reply would wait for them."""
    branches, reader = await memory.run(lambda state: (list(islice(_branches(state), CHATS)), state.reader))
    return await memory.run(_lists, await asyncio.to_thread(_notes, branches, reader))


def source(state: ScopeState, id: str) -> list[Json]:
    """The message with this id, or the one that this item came from, after the one before it."""
    log = state.sync()
    item = log.items.get(id) or state.view(log).named(id)
    if item and not item.message:
        raise NotFound("This was entered directly, so no message is its source.")
    at = state.archive.named(short_id(item.message) if item and item.message else id)
    if at is None:
        raise NotFound("That message is no longer held. It was forgotten, or the setting keep left it off the disk.")
    found = state.archive.messages[at.link]
    shown = [message for message in islice(state.archive.path(found), 2) if message.text]
    return [{"role": m.role, "text": m.text, "time": m.time, "is_source": m is found} for m in reversed(shown)]


def _lists(state: ScopeState, notes: list[Json]) -> Json:
    """A note gives way to the entry that it also is."""
    lists = profile(state) | {"set_aside": aside.listed(state), "secrets": _secrets(state)}
    listed = {item.text for item in state.log.items.values() if item.kind != "statement"}
    notes = [note for note in notes if not listed.intersection([note["text"], *sentences(note["text"])])]
    return lists | {"chats": chats.listed(state), "notes": notes}


def _secrets(state: ScopeState) -> list[Json]:
    """The statements in which one is masked, newest first."""
    archive = state.archive
    links = sorted(archive.secrets.links, key=archive.place_of, reverse=True)
    places = (at for link in links if link not in state.unanswered for at in archive.statements_of(link))
    said = [views.of_statement(archive.messages[at.link], at) for at in places if MASKED.search(archive.text_at(at))]
    unkept = (item for item in state.timeline().view.current() if item.message not in archive.messages)
    return said + [views.of_item(item) for item in unkept if MASKED.search(item.text)]


def _branches(state: ScopeState) -> Iterator[Branch]:
    """The latest branch of each chat, newest first."""
    places = aside.places_set_aside(state, state.sync())
    seen: set[str] = set()
    for last in sorted(state.archive.messages.values(), key=lambda message: message.time)[::-1]:
        if last.chat not in seen and last.link not in state.archive.abandoned and last.link not in state.unanswered:
            path = list(state.archive.path(last))[::-1]
            seen.update(message.chat for message in path)
            yield path, note_context(state, [message.link for message in path], state.timeline(), places)


def _notes(branches: list[Branch], reader: Reader) -> list[Json]:
    extractor = NoteExtractor(reader)
    found = [_note(note, path) for path, context in branches for note in notes_on(path, extractor, context)]
    return list({(note["text"], note["sources"][0]): note for note in found if note["sources"]}.values())


def _note(note: Note, path: list[StoredMessage]) -> Json:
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
