"""Sums up the history of every item in one pass, since a single history can be most of the log."""

from collections.abc import Sequence
from typing import NamedTuple

from windowseat.memory.log import View
from windowseat.store import Item

MOST_SAYINGS = 2  # of one thing. The first stays so that the prefix does, and the second in case the link is wrong.


class History(NamedTuple):
    """What is known of the statements whose place an item probably took."""

    first: tuple[Item, ...] = ()  # the oldest few
    has_changed: bool = False  # otherwise the item only says them again
    worth: float = 0  # the highest
    kinds: frozenset[str] = frozenset()
    slots: frozenset[str] = frozenset()


NO_HISTORY = History()


def histories(view: View) -> dict[str, History]:
    """By id, for the items that have one."""
    found: dict[str, History] = {}
    for item in sorted((item for item in view.items.values() if item.links), key=lambda item: item.order):
        if replaced := list(view.replaced_by(item)):
            found[item.id] = _joined(item, replaced, [found.get(old.id, NO_HISTORY) for old in replaced])
    return found


def _joined(item: Item, replaced: Sequence[Item], theirs: Sequence[History]) -> History:
    earlier = {old.id: old for old in (*(old for history in theirs for old in history.first), *replaced)}
    changes_one = any(link.changes > link.repeats and link.earlier in earlier for link in item.links)
    return History(
        first=tuple(sorted(earlier.values(), key=lambda old: old.order)[:MOST_SAYINGS]),
        has_changed=changes_one or any(history.has_changed for history in theirs),
        worth=max(*(old.worth for old in replaced), *(history.worth for history in theirs)),
        kinds=frozenset(old.kind for old in replaced).union(*(history.kinds for history in theirs)),
        slots=frozenset(old.slot for old in replaced).union(*(history.slots for history in theirs)),
    )
