"""The log holds what the user told of their life, as items with their frames and links. Only the owner ends an item.

A `View` is the log as one reader may see it. It says what probably holds now, which is never stored.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from copy import copy
from dataclasses import replace
from functools import cache, cached_property
from heapq import nlargest

from windowseat.errors import InvalidRequest
from windowseat.statements.links import LINKED
from windowseat.statements.statement import LIKELY
from windowseat.store import Item, Link
from windowseat.tokens import Estimate

MOST_LATER = 3  # of a statement's links. More would make it too long to be shown at all.
PIN_OVERHEAD = 6  # tokens that a prompt adds to a pin
INSTRUCTION = "instruction"  # the slot of a fact that tells how the user always wants to be answered


class Log:
    """All of a scope's items. A transaction changes a copy, which notes what there is to store."""

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self.items: dict[str, Item] = {}  # in the order of entry
        self.changed: dict[str, Item] = {}
        self.dropped: set[str] = set()
        self._maybe_unused: set[str] = set()  # the ids that `drop_unused` has yet to look at
        # Its copies share these, which only grow. So they may name items that this log lacks, or has otherwise.
        self.journal: list[Item] = []  # each that was put or dropped. An index keeps up by reading on in it.
        self._by_message: dict[bytes, dict[str, None]] = defaultdict(dict)  # ordered sets of ids
        self._by_earlier: dict[str, dict[str, None]] = defaultdict(dict)
        self._by_frame: dict[str, dict[str, None]] = defaultdict(dict)
        self._marked: dict[str, None] = {}  # pinned or ended
        self._last_number = 0
        for item in items:
            self._hold(item)

    def copy(self) -> "Log":
        log = copy(self)
        log.items = dict(self.items)
        log.changed = {}
        log.dropped = set()
        log._maybe_unused = set(self._maybe_unused)
        return log

    @property
    def has_changed(self) -> bool:
        return bool(self.changed or self.dropped)

    def of_message(self, link: bytes) -> list[Item]:
        return [item for item in self._with_ids(self._by_message.get(link, ())) if item.message == link]

    def may_link_to(self, id: str) -> list[str]:
        return list(self._by_earlier.get(id, ()))

    def marked(self) -> list[Item]:
        """The few items that the owner has pinned or ended, in the order of entry."""
        held = self._with_ids(self._marked)
        return sorted((item for item in held if item.pin_id or item.ended), key=lambda item: item.number)

    def set_aside(self) -> list[Item]:
        return [item for item in self.marked() if item.ended == "set_aside"]

    def wordings(self, item: Item) -> list[Item]:
        """The item, and those that were corrected into it."""
        found = [item]
        for link in item.links:
            old = self.items.get(link.earlier)
            if item.origin == "manual" and old and old.ended == "corrected":
                found += self.wordings(old)
        return found

    def add(self, item: Item) -> Item:
        """Enters an item as the newest."""
        self._release(item.id)
        return self.put(replace(item, number=self._last_number + 1))

    def put(self, item: Item) -> Item:
        """Changes an item, which keeps its place."""
        self._hold(item)
        self.changed[item.id] = item
        self.dropped.discard(item.id)
        return item

    def put_aside(self, item: Item, now: float) -> Item:
        aside = replace(item, ended="set_aside", edited=now)
        return self.put(aside) if item.id in self.items else self.add(aside)

    def drop(self, item: Item) -> None:
        if self._release(item.id):
            self.changed.pop(item.id, None)
            self.dropped.add(item.id)
            self.journal.append(item)

    def drop_all(self, goes: Callable[[Item], bool]) -> None:
        for item in list(filter(goes, self.items.values())):
            self.drop(item)

    def drop_unused(self) -> None:
        """Drops the plain statements that are no item's frame, and that the owner has not ended."""
        for item in self._with_ids(self._maybe_unused):
            framed = self._with_ids(self._by_frame.get(item.id, ()))
            if item.kind == "statement" and not item.ended and not any(item.id in other.frame for other in framed):
                self.drop(item)
        self._maybe_unused.clear()

    def _with_ids(self, ids: Iterable[str]) -> list[Item]:
        return [self.items[id] for id in list(ids) if id in self.items]

    def _release(self, id: str) -> Item | None:
        """Takes an item out, which may leave its frame unused."""
        if item := self.items.pop(id, None):
            self._maybe_unused.update(item.frame)
        return item

    def _hold(self, item: Item) -> None:
        if old := self.items.get(item.id):
            self._maybe_unused.update(old.frame)
        if item.kind == "statement":
            self._maybe_unused.add(item.id)
        self.items[item.id] = item
        self.journal.append(item)
        self._last_number = max(self._last_number, item.number)
        if item.message:
            self._by_message[item.message][item.id] = None
        for link in item.links:
            self._by_earlier[link.earlier][item.id] = None
        for id in item.frame:
            self._by_frame[id][item.id] = None
        if item.pin_id or item.ended:
            self._marked[item.id] = None


class View:
    """The items that are visible, and how they bear on each other. A request pays only for those that it asks about."""

    def __init__(self, log: Log, is_visible: Callable[[Item], bool]) -> None:
        self.log, self._is_visible = log, is_visible
        self._all = dict(log.items)  # as they are now, though a transaction goes on to change the log
        self.marked = log.marked()
        self._later = cache(self._links_to)
        self._latest: dict[str, Item] = {}  # by id. A long chain of successors is walked once.

    @cached_property
    def items(self) -> dict[str, Item]:
        return {id: item for id in self._all if (item := self.get(id))}

    def get(self, id: str) -> Item | None:
        item = self._all.get(id)
        return item if item and item.ended in (None, "corrected") and self._is_visible(item) else None

    def narrowed(self, is_visible: Callable[[Item], bool]) -> "View":
        return View(self.log, lambda item: self._is_visible(item) and is_visible(item))

    def named(self, id: str) -> Item | None:
        """The item with this id, or the one that bears the pin with this id."""
        id = next((item for item, pin in self.pins.items() if pin == id), id)
        item = self.get(id)
        return item if item and item.kind != "statement" and not item.ended else None

    def frame(self, item: Item) -> list[Item]:
        return sorted(filter(None, map(self.get, item.frame)), key=lambda part: part.order)

    def later(self, *items: Item) -> list[Item]:
        """The later statements that most likely change these, and what has taken their place in turn, with frames."""
        chances: dict[str, float] = {}
        repeats = [later for item in items for later, link in self._later(item.id) if link.repeats >= LIKELY]
        for item in (*items, *repeats):
            for change, link in self._later(item.id):
                chances[change.id] = max(link.changes, chances.get(change.id, 0))
        changes = [self._all[id] for id in nlargest(MOST_LATER, chances, chances.__getitem__) if chances[id] >= LINKED]
        changes += [self.latest(change) for change in changes]
        found = {part.id: part for change in changes for part in (change, *self.frame(change)) if not part.ended}
        return sorted((part for part in found.values() if part not in items), key=lambda part: part.order)

    def chance_of_holding(self, item: Item) -> float:
        """The chance that no later statement has changed it, or taken its place by saying it again."""
        return 0 if item.ended else 1 - max((link.strength for _, link in self._later(item.id)), default=0)

    def is_current(self, item: Item) -> bool:
        return item.kind != "statement" and self.chance_of_holding(item) > LIKELY

    def successor(self, item: Item) -> Item | None:
        """The statement that probably took its place."""
        likely = [(later, link) for later, link in self._later(item.id) if link.strength >= LIKELY]
        return max(likely, key=lambda pair: (pair[1].strength, pair[0].order))[0] if likely else None

    def latest(self, item: Item) -> Item:
        """The last of its successors, or else itself."""
        passed = {item.id}
        while item.id not in self._latest and (later := self.successor(item)) and later.id not in passed:
            item = later
            passed.add(item.id)
        last = self._latest.get(item.id, item)
        self._latest.update(dict.fromkeys(passed, last))
        return last

    def replaced_by(self, item: Item) -> Iterator[Item]:
        """The statements whose place it probably took, without those whose place they took."""
        return filter(None, (self.get(to.earlier) for to in item.links if to.strength >= LIKELY))

    def history(self, item: Item, up_to: Container[str] = ()) -> list[Item]:
        """The statements whose place it probably took, oldest first. The walk stops before the ids in `up_to`."""
        found, waiting = {item.id: item}, [item]
        while waiting:
            replaced = [old for old in self.replaced_by(waiting.pop()) if old.id not in found and old.id not in up_to]
            found |= {old.id: old for old in replaced}
            waiting += replaced
        del found[item.id]
        return sorted(found.values(), key=lambda old: (old.order, old.number))

    @cached_property
    def pins(self) -> dict[str, str]:
        """The id of each item's pin, by the item's. A pin follows its item to what probably holds now."""
        followed: dict[str, str] = {}
        for item in self.marked:
            if (pin := item.pin_id) and self.get(item.id):
                last = self.latest(item)
                if not last.ended:
                    is_own_id = any(old.id == pin for old in (last, *self.history(last)))
                    followed[last.id] = last.pin_id or (last.id if is_own_id else pin)
        return followed

    def kind_of(self, item: Item) -> str:
        """The kind under which it is listed. What ends a fact is listed as one, in its place."""
        if item.id in self.pins:
            return "pin"
        is_fact = item.kind in ("todo", "plan", "news") and any(old.kind == "fact" for old in self.history(item))
        return "fact" if is_fact else item.kind

    def current(self) -> list[Item]:
        return sorted(filter(self.is_current, self.items.values()), key=lambda item: item.order)

    def check_quota(self, quota: int) -> None:
        tokens = sum(Estimate()(self._all[id].text) + PIN_OVERHEAD for id in self.pins)
        if tokens > quota:
            raise InvalidRequest(
                f"That pin would bring the pins to about {tokens} tokens, and their quota is {quota}. "
                "Forget a pin, or raise the setting pin_quota."
            )

    def _links_to(self, id: str) -> list[tuple[Item, Link]]:
        """The links to an item, each with the later item that it comes from."""
        if not self.get(id):
            return []
        linking = [item for item in map(self.get, self.log.may_link_to(id)) if item and item.kind != "statement"]
        return [(item, link) for item in linking for link in item.links if link.earlier == id]
