"""Setting a memory aside by its id. It leaves every prompt, and its owner can restore or wipe it."""

from dataclasses import replace

from windowseat.conversation import Json
from windowseat.errors import InvalidRequest, NotFound
from windowseat.memory import views
from windowseat.memory.claims import Claims
from windowseat.memory.facts import FactSet
from windowseat.memory.state import ScopeState
from windowseat.store import Item
from windowseat.store.records import short_id


def set_aside(state: ScopeState, id: str) -> list[Json]:
    """`id` is that of a fact, a pin or a run of statements, as a search gives it."""
    _named(state, state.sync(), id)  # an unknown id must not create a store
    with state.writing() as (rows, facts):
        items = [replace(item, ended="set_aside", is_provisional=False) for item in _named(state, facts, id)]
        for item in items:
            (facts.put if item.id in facts.items else facts.append)(item)
        rows.revise()
    return list(map(views.of_item, items))


def _named(state: ScopeState, facts: FactSet, id: str) -> list[Item]:
    if items := [item for item in facts.current() if id in (item.id, item.pin)]:
        return items
    message_id, *span = id.split("-")
    message = next((m for link, m in state.archive.messages.items() if short_id(link) == message_id), None)
    if not (message and message.text and len(span) == 2 and all(place.isdecimal() for place in span)):
        raise NotFound(f"No memory has the id {id!r}. Search for it to see its id.")
    claims, (start, stop) = Claims.of(message, state.archive, state.reader), map(int, span)
    # Once restored it is a fact, in the system message, where only the user's own words may go.
    own = [said for said in claims.sincere if message.role == "user" and start <= said.span.start < stop]
    if not own:
        raise InvalidRequest("Only the user's own words can be set aside. The user can wipe the rest in the inspector.")
    items = [facts.items.get((item := claims.item("fact", [said])).id, item) for said in own]
    if state.policy.keep == "facts" and any(item.id not in facts.items for item in items):
        raise InvalidRequest("The setting keep is `facts`, so only a fact or a pin can be set aside.")
    return items
