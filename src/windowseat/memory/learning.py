"""Stores a finished exchange, and reads the user's words into the log. Each job returns what the report should say.

A message is read at once, by the light reader if its vectors are not there yet. The full reader then reads it again.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import filterfalse, islice

from windowseat.conversation import Conversation
from windowseat.memory import requests
from windowseat.memory.entries import NewItem, life_in, relationship_in
from windowseat.memory.log import Log
from windowseat.memory.reading import Reading
from windowseat.memory.state import ChatInfo, ScopeState
from windowseat.statements.statement import LIKELY
from windowseat.store import Item, ScopeTransaction
from windowseat.store.records import FULL, LIGHT

READ_AT_ONCE = 4  # messages, in the background, where a request may be waiting in the scope's queue


def record(state: ScopeState, conversation: Conversation, chat: ChatInfo, generation: int) -> list[str]:
    """Stores an exchange, unless it began before an erasure, which it must not undo."""
    try:
        state.sync()
    finally:  # if the store is down, the exchange waits in RAM
        if generation == state.generation:
            _mark_answered(state, conversation, chat)
    return store_due(state) if state.store and generation == state.generation else []


def store_due(state: ScopeState) -> list[str]:
    """Stores every finished exchange that is not stored yet."""
    return read_and_store(state, _due(state))


def store_unread(state: ScopeState) -> None:
    """Stores them without reading them, so that a bug in reading does not recur with every later exchange."""
    for link in _due(state):
        state.mark_read(link, FULL)
    read_and_store(state, [])


def read_more(state: ScopeState) -> bool:
    """Reads some of the messages that a better reader than their last can read now. False if there are none."""
    oldest = next((link for link in state.readers if link not in state.unanswered), None)
    if oldest and state.embedder.suits_reader and state.archive.awaited_by_reader(oldest):
        return False  # the reader begins with the oldest, and the encoder ends with it
    due = (link for link, last in state.readers.items() if last < _reader_for(state, link))
    links = list(islice((link for link in due if link not in state.unanswered), READ_AT_ONCE))
    if links:
        read_and_store(state, links)
    return bool(links)


def read_and_store(state: ScopeState, links: Sequence[bytes]) -> list[str]:
    """Reads messages into the log, and stores them with all else that is unsaved. Returns the last notice, if any.

    The reader works before the transaction, which holds the store's lock.
    """
    notices = []
    readings = list(map(state.reading, links))
    for reading in readings:
        if reading.message.link in state.arrived or reading.message.link in state.was_latest:
            tombstones, told = requests.off_the_record(reading)
            state.blank(tombstones)
            notices += told
    found = {reading.message.link: _entries(state, reading) for reading in readings}
    readers = {link: _reader_for(state, link) for link in links}
    with state.writing(durable=bool(state.arrived or state.was_latest or state.unsettled)) as (rows, log):
        for (_, name), path in state.unsettled.items():
            _settle_branches(state, rows, path, is_named=bool(name))
        for reading in readings:
            link = reading.message.link
            if state.archive.messages.get(link) is reading.message:  # it was not forgotten or erased meanwhile
                notices += obey(state, log, reading)
                _enter(state, log, reading, found[link])
        if state.keeps_transcripts:
            rows.put_readers(readers)
        if any(item.ended == "set_aside" for item in log.changed.values()):
            rows.revise()
    state.unsettled.clear()
    for link, reader in readers.items():
        state.mark_read(link, reader)
    return notices[-1:]


def obey(state: ScopeState, log: Log, reading: Reading) -> list[str]:
    """Does what a message asks of memory.

    An import's requests were meant for their own chats, and an old turn's request to forget may have been undone since.
    """
    link = reading.message.link
    if link not in state.was_latest:
        return []
    notices = requests.remember(state, log, reading)
    return notices + requests.set_aside(state, log, reading) if state.was_latest[link] else notices


def _due(state: ScopeState) -> list[bytes]:
    """The user's new messages that have been answered."""
    return [link for link in state.arrived if link not in state.unanswered]


def _reader_for(state: ScopeState, link: bytes) -> int:
    return FULL if state.embedder.suits_reader and not state.archive.awaited_by_reader(link) else LIGHT


def _mark_answered(state: ScopeState, conversation: Conversation, chat: ChatInfo) -> None:
    """Marks a chat as answered, and notes what `store_due` has to do for it."""
    links = state.take_in(conversation, chat)
    archive = state.archive
    state.unanswered.difference_update(links)
    if state.unanswered:  # a failed request may have brought what the client has trimmed since
        state.unanswered.difference_update(message.link for message in archive.path(archive.messages[links[-1]]))
    if state.store:
        path = archive.with_trimmed(conversation, links)
        state.unsettled[path[0], chat.name] = path


def _settle_branches(state: ScopeState, rows: ScopeTransaction, path: Sequence[bytes], is_named: bool) -> None:
    abandoned = state.archive.abandoned
    left = set(state.archive.left_behind(path, is_named)) - abandoned - state.unanswered
    resumed = abandoned.intersection(path)
    if left or resumed:
        rows.put_branches(left, resumed)
        state.set_abandoned((abandoned | left) - resumed)


def _enter(state: ScopeState, log: Log, reading: Reading, entries: list[NewItem]) -> None:
    """The items of a message become those that this reading finds, but for what the owner has touched."""
    link, is_forgotten = reading.message.link, state.archive.tombstones.reaches
    _withdraw(log, (item for item in log.of_message(link) if item.is_provisional))
    held = [item for item in log.of_message(link) if item.kind != "statement"]
    for entry in entries:
        known = log.items.get(entry.item.id)
        if (known and known.ended) or is_forgotten(entry.item) or any(_overlap(entry.item, other) for other in held):
            continue
        item = _renewed(state, log, known, entry.item) if known and known.kind != "statement" else entry.item
        if item:
            state.enter(log, replace(entry, item=item, frame=tuple(filterfalse(is_forgotten, entry.frame))))
    _apply_retraction(state, log, reading)


def _apply_retraction(state: ScopeState, log: Log, reading: Reading) -> None:
    """After "Just kidding!", the message before is read again, and what no longer counts leaves the timeline."""
    is_retraction = any(statement.labels.retracts >= LIKELY for statement in reading.alone)
    if is_retraction and (previous := reading.beside("previous")):
        standing = {entry.item.id for entry in _entries(state, previous)}
        _withdraw(log, (item for item in log.of_message(previous.message.link) if item.id not in standing))


def _entries(state: ScopeState, reading: Reading) -> list[NewItem]:
    if requests.off_the_record(reading)[0]:  # an earlier release stored it
        return []
    found = life_in(reading) if state.policy.facts else []
    if state.policy.relationships:
        found += relationship_in(reading)
    if state.policy.keep == "facts":  # of all else that happens, only what changes a fact is one
        found = [replace(entry, needs_link=True) if entry.item.kind == "news" else entry for entry in found]
    return found


def _overlap(item: Item, other: Item) -> bool:
    """Whether another item has its place: a pin, or one that an earlier release split otherwise.

    A word on a relationship may be a fact too.
    """
    is_rival = item.id != other.id and (other.kind == "pin" or "relationship" not in (item.kind, other.kind))
    return is_rival and other.location is not None and item.overlaps([other.location])


def _renewed(state: ScopeState, log: Log, known: Item, found: Item) -> Item | None:
    """What to enter in the place of an item that is there already, if anything."""
    if known.edited or known.pin:
        return None
    link = found.message or b""
    if state.was_latest.get(link) and link in state.arrived and not state.view(log, link).is_current(known):
        return replace(found, time=state.clock(), place=len(state.archive.messages))  # a new chat opens as an old one
    if found.vector and found.vector != known.vector:
        kind = known.kind if known.vector is None else found.kind  # what an earlier release listed stays listed
        return replace(found, kind=kind, time=known.time, place=known.place, links=known.links)
    return None


def _withdraw(log: Log, items: Iterable[Item]) -> None:
    """Takes items out of the timeline. They stay in their messages, for recall, and in any frame that has them."""
    for item in list(items):
        if not (item.edited or item.pin_id):
            log.put(replace(item, kind="statement", links=(), frame=(), is_provisional=False))
