"""Sums up items' histories. One history can be most of the log, so each builds on those of the items before it."""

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


class Histories:
    """The histories of a view's items. A request pays only for those that it asks about."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._known: dict[str, History] = {}

    def of(self, item: Item) -> History:
        if item.id not in self._known:
            for unknown in (*self._view.history(item, up_to=self._known), item):
                self._known[unknown.id] = self._summed_up(unknown)
        return self._known[item.id]

    def _summed_up(self, item: Item) -> History:
        replaced = list(self._view.replaced_by(item))
        if not replaced:
            return NO_HISTORY
        theirs = [self._known.get(old.id, NO_HISTORY) for old in replaced]
        earlier = {old.id: old for history in theirs for old in history.first} | {old.id: old for old in replaced}
        changes_one = any(link.changes > link.repeats and link.earlier in earlier for link in item.links)
        return History(
            first=tuple(sorted(earlier.values(), key=lambda old: old.order)[:MOST_SAYINGS]),
            has_changed=changes_one or any(history.has_changed for history in theirs),
            worth=max(*(old.worth for old in replaced), *(history.worth for history in theirs)),
            kinds=frozenset(old.kind for old in replaced).union(*(history.kinds for history in theirs)),
            slots=frozenset(old.slot for old in replaced).union(*(history.slots for history in theirs)),
        )
