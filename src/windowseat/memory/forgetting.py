"""Forgetting for good. It is planned first, so that every door can show what would go.

A statement is wiped with its plain repetitions. What is only suspected of echoing it is set aside.
The same goes for the replies of the agents that read the user's memory.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from heapq import nlargest

import numpy as np

from windowseat.conversation import Json
from windowseat.errors import NotFound
from windowseat.memory import control, echoes, views
from windowseat.memory.aside import with_text
from windowseat.memory.chats import Chat, chats_of
from windowseat.memory.ids import statements_named
from windowseat.memory.log import Log
from windowseat.memory.state import ScopeState
from windowseat.memory.tombstones import TO_THE_END, Tombstones
from windowseat.statements import GAP
from windowseat.statements.packed import pack
from windowseat.store import Item, Location, Redaction, ScopeTransaction, StoredMessage
from windowseat.store.records import STORED_FLOAT

ALL_SET_ASIDE = "set-aside"  # an id for all of it
PARAPHRASE, MOST_PARAPHRASES = 0.7, 10  # a cosine; statements
VECTORS_AT_ONCE = 10_000


@dataclass(frozen=True)
class Removal:
    """What goes: items, and whatever the tombstones cover of the messages."""

    items: list[Item] = field(default_factory=list)
    tombstones: Tombstones = field(default_factory=Tombstones)
    suspects: list[Item] = field(default_factory=list)  # these are only set aside
    told: list[Item] = field(default_factory=list)  # what the suspects may echo


def preview(state: ScopeState, id: str) -> list[Json]:
    log = state.sync()
    view = state.view(log)
    if (pinned := view.named(id)) and pinned.id != id:
        return [views.as_listed(pinned, view)]
    return _shown(state, _plan(state, log, id))


def _shown(state: ScopeState, removal: Removal) -> list[Json]:
    archive = state.archive
    shown = [views.of_item(with_text(state, item)) for item in _counted(removal)]
    for left in archive.changed_by(removal.tombstones):
        message = archive.messages[left.link]
        lost = [at for at in archive.statements_of(left.link) if GAP in left.text[at.start : at.stop]]
        shown += [views.of_statement(message, at) for at in lost] if left.text else [views.of_message(message)]
    return shown + [views.of_item(item) | {"suspected": True} for item in removal.suspects]


def forget(state: ScopeState, id: str) -> Json:
    """The pin on a fact goes alone."""
    log = state.sync()
    if (pinned := state.view(log).named(id)) and pinned.id != id:
        control.unpin(state, id)
        return {"items": 1, "messages": 0}
    if not log.items and state.archive.messages.keys() <= state.unanswered:
        raise _unknown(id)  # before a transaction, which would create a store
    return _carry_out(state, _plan(state, log, id), id)


def told_by(state: ScopeState, id: str) -> list[Item]:
    """What would go that an agent may have repeated."""
    log = state.sync()
    if (pinned := state.view(log).named(id)) and pinned.id != id:
        return []
    removal = _plan(state, log, id)
    return [*removal.told, *(item for item in removal.items if item.kind != "statement")]


def preview_echoes(state: ScopeState, told: list[Item], id: str) -> list[Json]:
    """In an agent's memory. `told` and `id` are of its user's."""
    return [entry | {"agent": state.scope.agent} for entry in _shown(state, _of_echoes(state, told, id))]


def forget_echoes(state: ScopeState, told: list[Item], id: str) -> Json:
    removal = _of_echoes(state, told, id)
    return _carry_out(state, removal, id) if removal.tombstones or removal.suspects else {}


def _carry_out(state: ScopeState, removal: Removal, id: str) -> Json:
    with state.writing() as (rows, log):
        messages = _remove(state, rows, log, removal)
    state.sync()
    assert state.store
    state.store.wipe()
    items = [item for item in _counted(removal) if item.kind != "news" or item.id == id]
    counts = {"items": len(items), "messages": messages}
    return counts | {"set_aside": len(removal.suspects)} if removal.suspects else counts


def _counted(removal: Removal) -> list[Item]:
    """A frame is only a copy of a message's statement."""
    return [item for item in removal.items if item.kind != "statement" or item.ended]


def _remove(state: ScopeState, rows: ScopeTransaction, log: Log, removal: Removal) -> int:
    """Returns how many messages lost something."""
    changed = state.archive.changed_by(removal.tombstones)
    emptied = {message.link for message in changed if not message.text}
    for item in [*removal.items, *(item for item in log.items.values() if item.message in emptied)]:
        log.drop(item)
    for item in removal.suspects:
        text = item.text if state.keeps_transcripts or item.id in log.items else ""
        log.put_aside(replace(item, text=text), state.clock())
    log.drop_unused()
    rows.put_tombstones(removal.tombstones.marks | {item.mark for item in removal.items}, removal.tombstones.redactions)
    rows.redact([(message, pack(message.text, message.role)) for message in changed])
    rows.revise()
    return len(changed)


def _plan(state: ScopeState, log: Log, id: str) -> Removal:
    """`id` is that of an item, a statement, a message or a chat, or a chat's name."""
    if item := log.items.get(id):
        removal = _of_items(state, log, log.wordings(with_text(state, item)))
        return removal if item.kind == "statement" else _with_suspects(state, log, removal, log.wordings(item))
    if at := statements_named(state.archive, id):
        message = state.archive.messages[at.link]
        if "-" not in id:
            return _of_message(state, log, message)
        told = echoes.as_item(message, at, state.readings)
        return _with_suspects(state, log, _of_items(state, log, [], [told]), [told] if message.role == "user" else [])
    for chat in chats_of(state, log):
        if id in (chat.id, chat.name):
            return _of_chat(chat)
    if id == ALL_SET_ASIDE:
        aside = [with_text(state, item) for item in log.set_aside()]
        # What was only hidden along with an item must not come back now.
        hidden = [at for item in aside if item.kind != "statement" for at in echoes.suspects(item, state.readings)]
        return _setting_aside(state, log, _of_items(state, log, aside), hidden)
    raise _unknown(id)


def _unknown(id: str) -> NotFound:
    return NotFound(f"No memory has the id {id!r}. List or search them to see their ids.")


def _of_message(state: ScopeState, log: Log, message: StoredMessage) -> Removal:
    """Every copy of it goes, unless it is as bare as "yes", or somebody else has sent the same."""
    is_telling = len(message.text.encode()) >= echoes.TELLING
    if is_telling and not state.archive.was_sent_by_another(message):
        tombstones = Tombstones(frozenset([message.digest]))
    else:
        tombstones = Tombstones.of_turn(message, state.archive.children.get(message.link, ()))
    items = [item for item in log.items.values() if item.message == message.link or item.digest in tombstones.marks]
    removal = _of_items(state, log, items)
    removal = replace(removal, tombstones=removal.tombstones | tombstones)
    return _with_suspects(state, log, removal, [item for item in items if item.kind != "statement"])


def _of_chat(chat: Chat) -> Removal:
    spans = {Redaction(Redaction.at(message.link), 0, len(message.text)) for message in chat.messages}
    spans.update(Redaction(Redaction.at(item.message), 0, TO_THE_END) for item in chat.items if item.message)
    return Removal(chat.items, Tombstones(redactions=frozenset(spans)))


def _of_echoes(state: ScopeState, told: list[Item], id: str) -> Removal:
    """Only an agent's replies. What the user has told it themselves is its own."""
    log, found = state.sync(), echoes.in_agents_replies(told, state.readings)
    going = [at for at, is_plain in found.items() if is_plain]
    if id == ALL_SET_ASIDE:
        going += [item.location for item in log.set_aside() if item.location and item.role != "user"]
    spans = frozenset(Redaction(Redaction.at(at.link), at.start, at.stop) for at in going)
    items = [item for item in log.items.values() if _lies_in(item, going)]
    return _setting_aside(state, log, Removal(items, Tombstones(redactions=spans)), found)


def _of_items(state: ScopeState, log: Log, items: list[Item], statements: Iterable[Item] = ()) -> Removal:
    """With their plain repetitions, and the items that were learned from those."""
    archive, spans, marks = state.archive, set[Redaction](), set[bytes]()
    found = {at for item in (*items, *statements) for at in echoes.repetitions(item, state.readings)}
    texts = {(item.name, item.text.casefold()) for item in items if len(item.text.encode()) >= echoes.TELLING}
    going = {item.id: item for item in items}
    for other in log.items.values():
        if (other.name, other.text.casefold()) in texts or _lies_in(other, found):
            going.setdefault(other.id, other)
    for item in going.values():  # its message may not be held, or its place in that not be known
        if item.digest and not item.location:
            marks.add(item.digest)
        elif item.digest and item.location and item.message not in archive.messages:
            spans.add(Redaction(item.digest, *item.location[1:]))
    found.update(item.location for item in going.values() if item.location)
    spans.update(state.redaction(at) for at in found if at.link in archive.messages)
    return Removal(list(going.values()), Tombstones(frozenset(marks), frozenset(spans)))


def _with_suspects(state: ScopeState, log: Log, removal: Removal, told: list[Item]) -> Removal:
    """They share its words or its meaning, or are its history, which would otherwise seem to hold again."""
    view = state.view(log)
    places = [at for item in told for at in (*echoes.suspects(item, state.readings), *_paraphrases(state, item))]
    history = [old for item in told for old in view.history(item) if item.id in view.items]
    return _setting_aside(state, log, replace(removal, told=told), places, history)


def _setting_aside(
    state: ScopeState, log: Log, removal: Removal, places: Iterable[Location], items: Iterable[Item] = ()
) -> Removal:
    archive, view = state.archive, state.view(log)
    found = {item.id: item for item in items}
    for at in places:
        item = echoes.as_item(archive.messages[at.link], at, state.readings)
        held = [other for other in log.of_message(at.link) if _lies_in(other, [at])]
        found |= {suspect.id: suspect for suspect in held or [item]}
    left = {message.link: message.text for message in archive.changed_by(removal.tombstones)}
    going = {item.id for item in removal.items}
    suspects = [
        item
        for item in found.values()
        if not (item.id in going or item.ended or item.id in view.pins or removal.tombstones.reaches(item))
        and left.get(item.message or b"") != ""
    ]
    return replace(removal, suspects=sorted(suspects, key=lambda item: item.order))


def _paraphrases(state: ScopeState, item: Item) -> Iterator[Location]:
    """By the stored vectors, so that it needs no encoder."""
    assert state.store
    stored, last = [], 0
    with state.store.reading(state.scope) as rows:
        while batch := rows.vectors(after=last, most=VECTORS_AT_ONCE):
            stored += batch
            last = batch[-1][0]
    own = next((entry for entry in stored if item.location == entry[2][:3]), None)
    if own is None:
        return
    query = np.frombuffer(own[2].data, STORED_FLOAT).astype("f")
    comparable = (vector for _, embedder, vector in stored if embedder == own[1])
    cosines = {Location(*v[:3]): float(np.frombuffer(v.data, STORED_FLOAT).astype("f") @ query) for v in comparable}
    for at in nlargest(MOST_PARAPHRASES, cosines, key=cosines.__getitem__):
        message = state.archive.messages.get(at.link)
        if message and cosines[at] >= PARAPHRASE and (message.name or item.name) == item.name:
            yield at


def _lies_in(item: Item, places: Iterable[Location]) -> bool:
    return item.location is not None and any(map(item.location.overlaps, places))
