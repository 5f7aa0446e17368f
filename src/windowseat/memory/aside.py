"""What is set aside is in no prompt and no search. Its owner can restore or wipe it."""

from collections.abc import Iterable
from dataclasses import replace

from windowseat.conversation import Json
from windowseat.errors import InvalidRequest, NotFound
from windowseat.memory import echoes, views
from windowseat.memory.log import Log
from windowseat.memory.state import ScopeState
from windowseat.memory.tombstones import with_gaps
from windowseat.store import Item, Location, StoredMessage


def listed(state: ScopeState) -> list[Json]:
    return [views.of_item(with_text(state, item)) for item in state.sync().set_aside()]


def told(state: ScopeState) -> list[Item]:
    """What is set aside that an agent may have repeated."""
    return [item for item in state.sync().set_aside() if item.kind != "statement"]


def places_set_aside(state: ScopeState, log: Log) -> set[Location]:
    """Where the statements lie that are set aside. An item takes its echoes along."""
    found = set(echoes.in_agents_replies(state.users_set_aside, state.readings))
    for item in log.set_aside():
        if item.location:
            found.add(item.location)
        if item.kind != "statement":
            found.update(echoes.repetitions(item, state.readings), echoes.suspects(item, state.readings))
    return found


def text_without(message: StoredMessage, places: Iterable[Location]) -> str:
    return with_gaps(message.text, ((at.start, at.stop) for at in places if at.link == message.link))


def with_text(state: ScopeState, item: Item) -> Item:
    """The item with its text. Where messages are not kept, a statement is set aside by its place alone."""
    at = item.location
    if not item.text and at and at.link in state.archive.messages:
        return replace(item, text=state.archive.text_at(at))
    return item


def set_aside(state: ScopeState, id: str) -> list[Json]:
    """`id` is that of an item, or of a run of statements, as a search gives it."""
    _named(state, state.sync(), id)  # an unknown id must not create a store
    with state.writing() as (rows, log):
        items = [log.put_aside(item, state.clock()) for item in _named(state, log, id)]
        rows.revise()
    return list(map(views.of_item, items))


def restore(state: ScopeState, id: str) -> Json:
    with state.writing() as (rows, log):
        item = log.items.get(id)
        if not item or item.ended != "set_aside":
            raise NotFound(f"Nothing that is set aside has the id {id!r}. List them to see their ids.")
        item = log.put(replace(item, ended=None, edited=state.clock()))
        view = state.view(log)
        if item.pin_id:
            view.check_quota(state.policy.pin_quota)
        rows.revise()
        return views.as_listed(with_text(state, item), view)


def _named(state: ScopeState, log: Log, id: str) -> list[Item]:
    if item := state.view(log).named(id):
        return [item]
    at = state.archive.named(id)
    if at is None or "-" not in id:
        raise NotFound(f"No memory has the id {id!r}. Search for it to see its id.")
    reading = state.reading(at.link, at.start)
    # Once restored it is in the timeline, in the system message, where only the user's own words may go.
    own = [s.span for s in reading.alone if s.span.voice == "own" and at.start <= s.span.start < at.stop]
    if not own or reading.message.role != "user":
        raise InvalidRequest("Only the user's own words can be set aside. The user can wipe the rest in the inspector.")
    items = [reading.item("news", span) for span in own]
    if state.policy.keep == "facts" and any(item.id not in log.items for item in items):
        raise InvalidRequest("The setting keep is `facts`, so only a fact or a pin can be set aside.")
    return [log.items.get(item.id, item) for item in items]
