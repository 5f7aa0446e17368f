"""Takes imports into a scope. Each job runs on its thread, and returns how many messages were new."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from windowseat.conversation import Json
from windowseat.imports import Chat, ExportedScope
from windowseat.imports.own import Block, ExportedItem, ExportedMessage
from windowseat.memory.control import remove
from windowseat.memory.keeper import Keeper
from windowseat.store import Item, ModelNotes, StoredMessage


def take_chats(keeper: Keeper, chats: Sequence[Chat]) -> int:
    """An old "Remember that …" was meant for its own chat, so it makes no pin."""
    keeper.sync()
    archive, now, before = keeper.archive, keeper.clock(), len(keeper.archive.messages)
    learned: list[Item] = []
    for chat in chats:
        links, times = keeper.links_of(chat.conversation), (time or now for time in chat.times)
        for said in archive.unseen(chat.conversation.messages, links, "", times):
            keeper.take(said)
            kinds = ("relationship",) if chat.is_role_play else ("relationship", "fact")
            learned += (item for item in keeper.items_in(archive.messages[said.link]) if item.kind in kinds)
    with keeper.writing() as (_, ledger):
        ledger.enter_old(learned)
    return len(archive.messages) - before


def restore(keeper: Keeper, scope: ExportedScope) -> int:
    """What has been forgotten here since the export stays forgotten."""
    keeper.sync()
    if forgotten := set(map(bytes.fromhex, scope.forgotten)) - keeper.archive.forgotten:
        with keeper.writing() as (shelf, ledger):
            gone = [item for item in ledger.items.values() if forgotten & {item.mark, item.digest}]
            remove(keeper, shelf, gone, forgotten)
        keeper.sync()
    archive, before = keeper.archive, len(keeper.archive.messages)
    for said in map(_said, scope.messages):
        if said.link not in archive.messages:
            keeper.take(said if said.parent in archive.messages else replace(said, parent=None))
    with keeper.writing() as (_, ledger):
        ledger.restore(item for item in map(_item, scope.items) if not archive.forgotten & {item.mark, item.digest})
    blocks: defaultdict[Block, list[Json]] = defaultdict(list)
    for note in scope.notes:
        if bytes.fromhex(note.source) in archive.messages:
            blocks[note.block].append(note.model_dump(exclude={"block"}))
    for block, notes in blocks.items():
        keeper.save_written(ModelNotes(bytes.fromhex(block.link), block.depth, block.length, notes, keeper.clock()))
    return len(archive.messages) - before


def _said(message: ExportedMessage) -> StoredMessage:
    hashes, source = message.hashes, message.source
    link, parent, digest = bytes.fromhex(hashes.link), _bytes(hashes.parent), bytes.fromhex(hashes.digest)
    return StoredMessage(
        link, parent, digest, source.chat or "", source.speaker, message.text, message.time.timestamp()
    )


def _item(item: ExportedItem) -> Item:
    place = _bytes(item.hashes.link), _bytes(item.hashes.digest), item.source.chat
    return Item(item.id, item.kind, item.slot, item.text, item.time.timestamp(), item.source.origin, *place, item.ended)


def _bytes(hash: str | None) -> bytes | None:
    return bytes.fromhex(hash) if hash else None
