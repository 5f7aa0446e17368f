"""For reading only: the notes on a scope's latest chats, and the messages that a memory came from."""

import asyncio
from collections.abc import Iterator
from itertools import islice

from windowseat.conversation import Json
from windowseat.errors import NotFound
from windowseat.memory.consult import as_notes, notes_on
from windowseat.memory.keeper import Keeper
from windowseat.notes import Known, Notetaker
from windowseat.store import StoredMessage
from windowseat.store.records import short_id

CHATS = 20


async def notes(keeper: Keeper) -> list[Json]:
    """Notes are not stored, so they are taken anew, and off the scope's thread, where a reply would wait for them."""
    chats = await keeper.run(lambda keeper: list(islice(_chats(keeper), CHATS)))
    found = await asyncio.to_thread(lambda: [note for path, known in chats for note in _notes(path, known)])
    return list({(note["text"], note["sources"][0]): note for note in found}.values())


def source(keeper: Keeper, id: str) -> list[Json]:
    """The message with this id, or the one that this item came from, after the one before it."""
    item, archive = keeper.sync().items.get(id), keeper.archive
    if item and not item.link:
        raise NotFound("This was entered directly, so no message is its source.")
    wanted = short_id(item.link) if item and item.link else id
    said = next((said for link, said in archive.messages.items() if short_id(link) == wanted and said.text), None)
    if said is None:
        raise NotFound("That message is no longer held. It was forgotten, or the setting keep left it off the disk.")
    shown = [message for message in islice(archive.path(said), 2) if message.text]
    return [{"role": m.role, "text": m.text, "time": m.time, "is_source": m is said} for m in reversed(shown)]


def _chats(keeper: Keeper) -> Iterator[tuple[list[StoredMessage], Known]]:
    """The latest branch of each chat, newest first."""
    outdated = tuple(item.text for item in keeper.sync().outdated())
    seen: set[str] = set()
    for last in sorted(keeper.archive.messages.values(), key=lambda said: said.time)[::-1]:
        if last.chat not in seen:
            path = list(keeper.archive.path(last))[::-1]
            seen.update(said.chat for said in path)
            links = [said.link for said in path]
            blocks = [block for link in links for depth in (1, 2) if (block := keeper.written.get((link, depth)))]
            yield path, Known(tuple(as_notes(blocks, links)), outdated=outdated)


def _notes(path: list[StoredMessage], known: Known) -> Iterator[Json]:
    for note in notes_on(path, Notetaker(), known):
        stating = {path[at].digest: path[at] for at in note.sources if path[at].role == note.speaker}
        if stating:
            yield {
                "kind": "rule" if note.rule else note.kind,
                "text": note.text,
                "speaker": note.speaker,
                "answer": note.answer,
                "by_model": note.by_model,
                "time": path[note.sources[0]].time,
                "sources": [short_id(said.link) for said in stating.values()],
            }
