"""Listing, searching, pinning, correcting and restoring. Each job touches one statement, and returns JSON."""

from dataclasses import replace
from itertools import groupby

from windowseat.conversation import Json
from windowseat.errors import InvalidRequest, NotFound
from windowseat.language import terms
from windowseat.memory import views
from windowseat.memory.facts import FactSet, item_id
from windowseat.memory.state import ScopeState
from windowseat.recall.need import THRESHOLD
from windowseat.recall.vectors import Meaning
from windowseat.statements.split import storable
from windowseat.statements.statement import LIKELY
from windowseat.store import Item, ItemKind, Location
from windowseat.wire.fields import expect

LONGEST_TEXT = 2_000  # characters


def listed(state: ScopeState, kind: str) -> list[Json]:
    return [shown for shown in map(views.as_listed, state.sync().current()) if shown["kind"] == kind]


def set_aside(state: ScopeState) -> list[Json]:
    return list(map(views.of_item, state.sync().set_aside()))


def search(state: ScopeState, query: str, meaning: Meaning | None, limit: int) -> list[Json]:
    facts, archive, words = state.sync(), state.archive, terms(query)
    found = [views.as_listed(item) for item in facts.current() if words & terms(item.text)]
    allowed = archive.within((), [*state.unanswered, *state.abandoned], beside=None, elsewhere=True)
    aside = [at for item in facts.set_aside() for at in state.echoes(item).find()]
    for statements, _, score in archive.search(query, meaning, allowed):
        if score < THRESHOLD or len(found) >= limit:
            break
        for is_aside, group in groupby(statements, lambda at: any(map(at.overlaps, aside))):
            if (run := list(group)) and not is_aside:
                at = Location(run[0].link, run[0].start, run[-1].stop)
                found.append(views.of_statement(archive.messages[at.link], at))
    return found[:limit]


def pin(state: ScopeState, text: str) -> Json:
    """A fact that says just this gets the mark."""
    new = _entered(state, "pin", "", text)
    with state.writing() as (_, facts):
        same = (item for item in facts.current() if item.text.casefold() == new.text.casefold())
        return views.as_listed(facts.pin(next(same, new)))


def unpin(state: ScopeState, id: str) -> None:
    """What it was said in stays, and so does a fact."""
    with state.writing() as (rows, facts):
        if not (item := _current(facts, id)).is_pinned:
            raise NotFound(f"No pin has the id {id!r}. List them to see their ids.")
        if item.pin or item.slot:
            facts.put(replace(item, pin=None, kind="fact" if item.kind == "pin" else item.kind))
        else:
            for wording in facts.wordings(item):
                if wording.link:
                    facts.put(replace(wording, ended="unpinned"))  # so that a resent history does not pin it again
                else:
                    facts.drop(wording)
        rows.revise()


def correct(state: ScopeState, id: str, text: str) -> Json:
    with state.writing() as (rows, facts):
        old = _current(facts, id)
        new = _entered(state, old.kind, old.slot, text)
        rows.revise()
        return views.as_listed(facts.correct(old, replace(new, id=item_id(old.id, new.id), name=old.name)))


def restore(state: ScopeState, id: str) -> Json:
    with state.writing() as (rows, facts):
        if not (item := facts.items.get(id)) or item.ended != "set_aside":
            raise NotFound(f"Nothing that is set aside has the id {id!r}. List them to see their ids.")
        rows.revise()
        return views.as_listed(facts.restore(item))


def _current(facts: FactSet, id: str) -> Item:
    for item in facts.current():
        if id in (item.id, item.pin):
            return item
    raise NotFound(f"No current fact, pin or relationship has the id {id!r}. List them to see their ids.")


def _entered(state: ScopeState, kind: ItemKind, slot: str, text: str) -> Item:
    text, now = storable(expect(text, str, "text")), state.clock()
    if not 0 < len(text) <= LONGEST_TEXT:
        raise InvalidRequest(f"A memory's text must have 1 to {LONGEST_TEXT} characters, not {len(text)}.")
    is_dated = state.reader.read_one(text).labels.when >= LIKELY
    return Item(item_id(repr(now), kind, text), kind, slot, text, now, "manual", is_dated=is_dated)
