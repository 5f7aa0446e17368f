"""The secrets that an earlier release stored. They are masked as they are loaded, and stay in the file until wiped."""

from windowseat.conversation import Json
from windowseat.memory import views
from windowseat.memory.state import ScopeState
from windowseat.store import Item, ScopeTransaction, StoredMessage


def listed(state: ScopeState) -> list[Json]:
    """The messages and items that hold one, each with its masks."""
    assert state.store
    state.sync()
    with state.store.reading(state.scope) as rows:
        messages, items = _unmasked(state, rows)
    return [*map(views.of_item, items), *map(views.of_message, messages)]


def wipe(state: ScopeState) -> Json:
    assert state.store
    if not listed(state):
        return {"items": 0, "messages": 0}
    with state.writing() as (rows, log):
        messages, items = _unmasked(state, rows)
        rows.redact(messages)
        for item in items:
            log.put(item)
        rows.revise()
    state.store.wipe()
    return {"items": len(items), "messages": len(messages)}


def _unmasked(state: ScopeState, rows: ScopeTransaction) -> tuple[list[StoredMessage], list[Item]]:
    """The messages and items that have a mask in RAM which they lack in the store."""
    messages = ((stored, state.archive.messages.get(stored.link, stored)) for _, stored, _ in rows.messages())
    items = ((stored, state.log.items.get(stored.id, stored)) for stored in rows.items())
    return (
        [message for stored, message in messages if message.text != stored.text],
        [item for stored, item in items if item.text != stored.text],
    )
