"""Forgetting for good. It is planned first, so that every door can show what would go."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from windowseat.conversation import Json
from windowseat.errors import NotFound
from windowseat.memory import control, model_notes, views
from windowseat.memory.chats import Chat, chats_of
from windowseat.memory.echoes import Echoes, as_item, source_of
from windowseat.memory.facts import FactSet
from windowseat.memory.state import ScopeState
from windowseat.memory.tombstones import Tombstones
from windowseat.statements import GAP
from windowseat.statements.packed import pack
from windowseat.store import Item, Location, Redaction, ScopeTransaction, StoredMessage
from windowseat.store.records import short_id

TO_THE_END = 2**31 - 1  # of a message whose length is not known


@dataclass(frozen=True)
class Removal:
    """What goes: items, and whatever the tombstones cover of the messages."""

    items: list[Item] = field(default_factory=list)
    tombstones: Tombstones = field(default_factory=Tombstones)


def preview(state: ScopeState, id: str) -> list[Json]:
    facts, archive = state.sync(), state.archive
    if pinned := facts.with_pin(id):
        return [views.as_listed(pinned)]
    removal = _plan(state, facts, id)
    shown = list(map(views.of_item, removal.items))
    for left in archive.changed_by(removal.tombstones):
        message = archive.messages[left.link]
        lost = [at for at in archive.statements_of(left.link) if GAP in left.text[at.start : at.stop]]
        shown += [views.of_statement(message, at) for at in lost] if left.text else [views.of_message(message)]
    return shown


def forget(state: ScopeState, id: str) -> Json:
    """The pin on a fact goes alone."""
    facts = state.sync()
    if facts.with_pin(id):
        control.unpin(state, id)
        return {"items": 1, "messages": 0}
    if not facts.items and state.archive.messages.keys() <= state.unanswered:
        raise _unknown(id)  # before a transaction, which would create a store
    with state.writing() as (rows, facts):
        removal = _plan(state, facts, id)
        messages = remove(state, rows, facts, removal)
    state.sync()
    assert state.store
    state.store.wipe()
    return {"items": len(removal.items), "messages": messages}


def remove(state: ScopeState, rows: ScopeTransaction, facts: FactSet, removal: Removal) -> int:
    """Returns how many messages lost something."""
    changed = state.archive.changed_by(removal.tombstones)
    for item in removal.items:
        facts.forget(facts.items[item.id])
    rows.put_tombstones(removal.tombstones.marks | {item.mark for item in removal.items}, removal.tombstones.redactions)
    rows.redact([(message, pack(message.text, message.role)) for message in changed])
    rows.put_written(model_notes.without(rows.written(), {message.link: message.text for message in changed}))
    rows.revise()
    return len(changed)


def _plan(state: ScopeState, facts: FactSet, id: str) -> Removal:
    """`id` is that of an item, a statement, a message or a chat, or a chat's name."""
    archive = state.archive
    if item := facts.items.get(id):
        return _with_echoes(state, facts, facts.wordings(item))
    message_id, *span = id.split("-")
    for message in (m for link, m in archive.messages.items() if m.text and short_id(link) == message_id):
        if not span:
            return _of_message(state, facts, message)
        if at := _named(archive.statements_of(message.link), span[0], span[-1]):
            told = [as_item(message, at.start, at.stop)] if message.role == "user" else []
            return _with_echoes(state, facts, [], told, [at])
    for chat in chats_of(state, facts):
        if id in (chat.id, chat.name):
            return _of_chat(chat)
    raise _unknown(id)


def _unknown(id: str) -> NotFound:
    return NotFound(f"No memory has the id {id!r}. List or search them to see their ids.")


def _named(statements: list[Location], start: str, stop: str) -> Location | None:
    """The run of statements between these two places of an id, if there is one."""
    first = next((at for at in statements if str(at.start) == start), None)
    last = next((at for at in statements if str(at.stop) == stop), None)
    return first._replace(stop=last.stop) if first and last and first.start < last.stop else None


def _of_message(state: ScopeState, facts: FactSet, message: StoredMessage) -> Removal:
    """Every copy of it goes, unless it is as bare as "yes", or somebody else has sent the same."""
    is_telling = len(state.reader.read_one(message.text[:500]).terms) > 1
    mark = message.digest if is_telling and not state.archive.was_sent_by_another(message) else message.link
    removal = _with_echoes(state, facts, [item for item in facts.items.values() if mark in (item.digest, item.link)])
    return Removal(removal.items, removal.tombstones | Tombstones(frozenset([mark])))


def _of_chat(chat: Chat) -> Removal:
    spans = {Redaction(Redaction.at(message.link), 0, len(message.text)) for message in chat.messages}
    spans.update(Redaction(Redaction.at(item.link), 0, TO_THE_END) for item in chat.items if item.link)
    return Removal(chat.items, Tombstones(redactions=frozenset(spans)))


def _with_echoes(
    state: ScopeState,
    facts: FactSet,
    items: list[Item],
    untracked: Iterable[Item] = (),
    places: Iterable[Location] = (),
) -> Removal:
    """An item that was learned from an echo goes too."""
    archive, spans, marks = state.archive, set[Redaction](), set[bytes]()
    found = {*places, *(at for item in (*items, *untracked) for at in Echoes(item, archive, state.reader).find())}
    texts = {(item.name, item.text.casefold()) for item in items if item.kind != "pin" or item.link}
    for other in facts.items.values():
        source = source_of(other, archive)
        if other not in items and (
            (other.name, other.text.casefold()) in texts or (source and any(map(source.overlaps, found)))
        ):
            items = [*items, other]
            found.update(filter(None, [source]))
    for item in items:  # its message may not be held, or not hold its text
        if item.digest and not source_of(item, archive):
            marks.add(item.digest)
        elif item.digest and item.link not in archive.messages:
            spans.add(Redaction(item.digest, item.start or 0, item.stop or 0))
    spans.update(state.redaction(at) for at in found if at.link in archive.messages)
    return Removal(items, Tombstones(frozenset(marks), frozenset(spans)))
