"""Export, and import. An import returns how many messages were new."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from windowseat.conversation import Json
from windowseat.imports import Chat, ExportedScope
from windowseat.imports.own import Block, ExportedItem, ExportedMessage
from windowseat.memory import model_notes, views
from windowseat.memory.facts import FactSet
from windowseat.memory.forgetting import Removal, remove
from windowseat.memory.learning import learn_old
from windowseat.memory.state import ScopeState
from windowseat.memory.tombstones import Tombstones
from windowseat.store import Item, ModelNotes, Redaction, StoredMessage


def export(state: ScopeState) -> Json:
    """With the hashes that `restore` needs to put it all back."""
    facts, archive = state.sync(), state.archive
    return {
        "agent": state.scope.agent or None,
        "items": list(map(_exported, facts.items.values())),
        "messages": [
            views.of_message(message)
            | {
                "hashes": _hex(link=link, digest=message.digest, parent=message.parent),
                "abandoned": link in state.abandoned,
            }
            for link, message in archive.messages.items()
            if link not in state.unanswered
        ],
        "notes": [
            note | {"block": {"link": block.link.hex(), "depth": block.depth, "length": block.length}}
            for block in state.model_notes.values()
            for note in block.notes
        ],
        "forgotten": sorted(mark.hex() for mark in archive.tombstones.marks),
        "redactions": sorted([key.hex(), start, stop] for key, start, stop in archive.tombstones.redactions),
    }


def take_chats(state: ScopeState, chats: Sequence[Chat]) -> int:
    state.sync()
    archive, now, taken = state.archive, state.clock(), []
    for chat in chats:
        links, times = state.links_of(chat.conversation), (time or now for time in chat.times)
        for message in archive.unseen(chat.conversation.messages, links, "", times):
            state.take(message)
            taken.append((archive.messages[message.link], chat.is_role_play))
    with state.writing() as (_, facts):
        for message, is_role_play in sorted(taken, key=lambda entry: entry[0].time):
            learn_old(state, facts, message, is_role_play)
    return len(taken)


def restore(state: ScopeState, scope: ExportedScope) -> int:
    """What has been forgotten here since the export stays forgotten."""
    state.sync()
    _forget_the_same(state, scope)
    archive, items, new = state.archive, list(map(_item, scope.items)), set[bytes]()
    for message in map(_message, scope.messages):
        if message.link not in archive.messages:
            state.take(message if message.parent in archive.messages else replace(message, parent=None))
            new.add(message.link)
    state.redact_echoes(filter(archive.tombstones.reaches, items), new)
    with state.writing() as (rows, facts):
        _restore_items(facts, (item for item in items if not archive.tombstones.reaches(item)))
        abandoned = {bytes.fromhex(message.hashes.link) for message in scope.messages if message.abandoned}
        rows.put_branches(abandoned & new, ())
    _restore_notes(state, scope)
    return len(new)


def _forget_the_same(state: ScopeState, scope: ExportedScope) -> None:
    """What had been forgotten where the export was made goes here too."""
    redactions = frozenset(Redaction(bytes.fromhex(key), start, stop) for key, start, stop in scope.redactions)
    tombstones = Tombstones(frozenset(map(bytes.fromhex, scope.forgotten)), redactions)
    if tombstones | state.archive.tombstones != state.archive.tombstones:
        with state.writing() as (rows, facts):
            gone = list(filter(tombstones.reaches, facts.items.values()))
            changed = remove(state, rows, facts, Removal(gone, tombstones))
        state.sync()
        if state.store and (gone or changed):
            state.store.wipe()


def _restore_items(facts: FactSet, items: Iterable[Item]) -> None:
    """Into an empty scope exactly as they were, and into any other by its rules."""
    was_empty = not facts.items
    for item in (item for item in items if item.id not in facts.items):
        if was_empty or item.ended:
            facts.append(item)
        else:
            facts.learn(item, is_latest=False)


def _restore_notes(state: ScopeState, scope: ExportedScope) -> None:
    blocks: defaultdict[Block, list[Json]] = defaultdict(list)
    for note in scope.notes:
        if bytes.fromhex(note.source) in state.archive.messages:
            blocks[note.block].append(note.model_dump(exclude={"block"}))
    for block, notes in blocks.items():
        model_notes.save(state, ModelNotes(bytes.fromhex(block.link), block.depth, block.length, notes, state.clock()))


def _exported(item: Item) -> Json:
    state = {
        "slot": item.slot,
        "ended": item.ended,
        "pin": item.pin,
        "replaced_by": item.replaced_by,
        "dated": item.is_dated,
    }
    span = None if item.start is None else [item.start, item.stop]
    return views.of_item(item) | state | {"span": span, "hashes": _hex(link=item.link, digest=item.digest)}


def _message(given: ExportedMessage) -> StoredMessage:
    hashes, source = given.hashes, given.source
    place = bytes.fromhex(hashes.link), _bytes(hashes.parent), bytes.fromhex(hashes.digest), source.chat or ""
    return StoredMessage(*place, source.speaker, given.text, given.time.timestamp(), source.name)


def _item(given: ExportedItem) -> Item:
    source, (start, stop) = given.source, given.span or (None, None)
    place = _bytes(given.hashes.link), _bytes(given.hashes.digest), source.chat
    item = Item(
        given.id, given.kind, given.slot, given.text, given.time.timestamp(), source.origin, *place, given.ended
    )
    return replace(
        item,
        start=start,
        stop=stop,
        pin=given.pin,
        replaced_by=given.replaced_by,
        name=source.name,
        is_dated=given.dated,
    )


def _hex(**hashes: bytes | None) -> Json:
    return {name: value and value.hex() for name, value in hashes.items()}


def _bytes(hash: str | None) -> bytes | None:
    return bytes.fromhex(hash) if hash else None
