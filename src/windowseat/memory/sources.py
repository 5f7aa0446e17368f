"""For reading only: the notes on a scope's latest chats, and the messages that a memory came from."""

import asyncio
from collections.abc import Iterator
from itertools import islice

from windowseat.conversation import Json, Message
from windowseat.errors import NotFound
from windowseat.memory.consult import WRITTEN_SCORE
from windowseat.memory.keeper import Keeper
from windowseat.notes import Known, Note, Notetaker
from windowseat.store import Said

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
        raise NotFound("This was entered by hand, so no message is its source.")
    wanted = _id(item.link) if item and item.link else id
    said = next((said for link, said in archive.messages.items() if _id(link) == wanted and said.text), None)
    if said is None:
        raise NotFound("That message is no longer held. It was forgotten, or the setting keep left it off the disk.")
    shown = [message for message in islice(archive.path(said), 2) if message.text]
    return [{"role": m.role, "text": m.text, "time": m.time, "is_source": m is said} for m in reversed(shown)]


def _chats(keeper: Keeper) -> Iterator[tuple[list[Said], Known]]:
    """The latest branch of each chat, newest first."""
    outdated = tuple(item.text for item in keeper.sync().outdated())
    written = [note for block in keeper.written.values() for note in block.notes]
    seen: set[str] = set()
    for last in sorted(reversed(keeper.archive.messages.values()), key=lambda said: -said.time):
        if last.chat not in seen:
            path = list(keeper.archive.path(last))[::-1]
            seen.update(said.chat for said in path)
            places = {said.link.hex(): at for at, said in enumerate(path)}
            by_model = tuple(
                Note(note["kind"], note["text"], note["speaker"], (at,), WRITTEN_SCORE, by_model=True)
                for note in written
                if (at := places.get(note["source"])) is not None
            )
            yield path, Known(by_model, outdated=outdated)


def _notes(path: list[Said], known: Known) -> Iterator[Json]:
    """A tool's result is stored without its call, which its note would need."""
    messages = [
        Message.of("assistant", "") if said.role == "tool" else Message.of(said.role, said.text) for said in path
    ]
    for note in Notetaker().take([*messages, Message("user")], len(path), False, known).notes:
        stating = {path[at].digest: path[at] for at in note.sources if path[at].role == note.speaker}
        if stating:
            yield {
                "kind": "rule" if note.rule else note.kind,
                "text": note.text,
                "speaker": note.speaker,
                "answer": note.answer,
                "by_model": note.by_model,
                "time": path[note.sources[0]].time,
                "sources": [_id(said.link) for said in stating.values()],
            }


def _id(link: bytes) -> str:
    return link.hex()[:16]
