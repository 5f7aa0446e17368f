"""Listing, adding, pinning, correcting and cutting a link. Each job returns JSON."""

from dataclasses import replace

from windowseat.conversation import Json
from windowseat.errors import InvalidRequest, NotFound
from windowseat.language.secrets import masked
from windowseat.memory import echoes, views
from windowseat.memory.entries import NewItem, slot_of
from windowseat.memory.log import Log, View
from windowseat.memory.state import ScopeState
from windowseat.statements.split import storable
from windowseat.statements.statement import LIKELY
from windowseat.store import Item, ItemKind, Link, Location
from windowseat.store.records import item_id
from windowseat.wire.fields import expect

LONGEST_TEXT = 2_000  # characters


def listed(state: ScopeState, kind: str) -> list[Json]:
    """What probably holds now."""
    items, view = state.current()
    return [views.as_listed(item, view) for item in items if view.kind_of(item) == kind]


def add(state: ScopeState, text: str) -> Json:
    """Adds a fact, with its secrets masked. Only a pin may hold one."""
    new = _by_owner(state, "fact", "", text)
    new = replace(new, text=masked(new.text), slot=slot_of(state.reader.read_one(new.text)))
    with state.writing() as (_, log):
        item = _item_saying(state.view(log), new.text) or new
        if item is new:
            state.enter(log, NewItem(new))
        return views.as_listed(log.items[item.id], state.view(log))


def pin(state: ScopeState, text: str) -> Json:
    """Adds a pin, or pins the item that says just this."""
    new = _by_owner(state, "pin", "", text)
    with state.writing() as (_, log):
        return _pinned(state, log, _item_saying(state.view(log), new.text) or new)


def pin_named(state: ScopeState, id: str) -> Json:
    """`id` is that of an item, or of statements of a message. The pin keeps their speaker, date and source."""
    with state.writing() as (_, log):
        view = state.view(log)
        item = view.named(id)
        if item is None:
            said = _as_pin(state, id)
            same = (held for held in view.current() if held.location == said.location)
            item = next(same, said)
        return _pinned(state, log, item)


def unpin(state: ScopeState, id: str) -> None:
    """Takes a pin away. The message that it was said in stays, and so does the fact that bore it."""
    had_secret = False
    with state.writing() as (rows, log):
        view = state.view(log)
        item = view.named(id)
        if not item or item.id not in view.pins:
            raise NotFound(f"No pin has the id {id!r}. List them to see their ids.")
        for pinned in (old for old in (item, *view.history(item)) if old.pin_id):
            unpinned = replace(pinned, pin=None, edited=state.clock(), text=state.masked_text(pinned))
            had_secret |= unpinned.text != pinned.text
            if pinned.kind != "pin" or pinned.slot:
                log.put(replace(unpinned, kind="fact" if pinned.kind == "pin" else pinned.kind))
            elif pinned.message:  # it stays, so that a resent history does not pin it again
                log.put(replace(unpinned, ended="unpinned"))
            else:
                log.drop(pinned)
                rows.put_tombstones([pinned.mark], ())
        rows.revise()
    if had_secret and state.store:
        state.store.wipe()


def correct(state: ScopeState, id: str, text: str) -> Json:
    """`id` is that of an item, or of statements of a message, whose correction becomes a pin."""
    with state.writing() as (rows, log):
        view = state.view(log)
        old = view.named(id)
        if old is None:
            said = echoes.as_item(_located(state, id), state.readings)
            old = log.items.get(said.id) or log.add(said)
        if old.kind != "statement" and expect(text, str, "text").split() == old.text.split():
            return views.as_listed(old, view)
        pin = view.pins.get(old.id)
        new = _by_owner(state, "pin" if old.kind == "statement" or pin == old.id else old.kind, old.slot, text)
        new = replace(new, id=item_id(old.id, new.id), name=old.name, links=(Link(old.id, 0, 1),))
        if new.kind != "pin":
            new = replace(new, pin=pin, text=new.text if pin else masked(new.text))
        log.put(replace(old, ended="corrected", edited=new.time))
        new = log.add(new)
        view = state.view(log)
        if new.pin_id:
            view.check_quota(state.policy.pin_quota)
        rows.revise()
        return views.as_listed(new, view)


def unlink(state: ScopeState, id: str) -> Json:
    """`id` is that of an item in another's history. It holds again, beside that one."""
    with state.writing() as (rows, log):
        linked = [later for later in log.items.values() if any(to.earlier == id and to.strength for to in later.links)]
        if not linked or id not in log.items or log.items[id].ended:
            raise NotFound(f"No guessed link leads from the id {id!r}. Take one from a memory's history.")
        for later in linked:
            links = tuple(Link(id, 0, 0) if link.earlier == id else link for link in later.links)
            log.put(replace(later, links=links, edited=state.clock()))
        item = log.put(replace(log.items[id], edited=state.clock()))
        rows.revise()
        return views.as_listed(item, state.view(log))


def _item_saying(view: View, text: str) -> Item | None:
    """The item that says just this. In a group, the same words of a named speaker are another fact."""
    return next((item for item in view.current() if not item.name and item.text.casefold() == text.casefold()), None)


def _pinned(state: ScopeState, log: Log, item: Item) -> Json:
    if item.id not in state.view(log).pins:
        if log.items.get(item.id) is not item:
            item = log.add(item)
        log.put(replace(item, pin=item.pin_id or item_id(item.id, "pin"), edited=state.clock()))
    view = state.view(log)
    view.check_quota(state.policy.pin_quota)
    return views.as_listed(log.items[item.id], view)


def _as_pin(state: ScopeState, id: str) -> Item:
    """A pin stands in the system message, which a model obeys, so it cannot be a stranger's text."""
    at = _located(state, id)
    reading = state.reading(at.link, at.start)
    voices = {said.span.voice for said in reading.alone if at.overlaps(Location(at.link, *said.span[:2]))}
    if reading.message.role == "tool" or "pasted" in voices:
        raise InvalidRequest("A pasted text or a tool's result cannot be pinned. Add a pin in your own words.")
    return reading.item("pin", at)


def _located(state: ScopeState, id: str) -> Location:
    if not (at := state.archive.named(id)):
        raise NotFound(f"No current memory has the id {id!r}. List or search them to see their ids.")
    return at


def _by_owner(state: ScopeState, kind: ItemKind, slot: str, text: str) -> Item:
    """An item with a text that the owner has entered."""
    text = storable(expect(text, str, "text"))
    now = state.clock()
    if not 0 < len(text) <= LONGEST_TEXT:
        raise InvalidRequest(f"A memory's text must have 1 to {LONGEST_TEXT} characters, not {len(text)}.")
    item = Item(item_id(repr(now), kind, text), kind, slot, text, now, "manual", edited=now)
    return replace(item, place=len(state.archive.messages), is_dated=state.reader.read_one(text).labels.when >= LIKELY)
