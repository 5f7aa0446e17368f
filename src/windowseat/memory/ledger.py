"""The rules for facts, pins and relationships: what replaces what, and how many there may be."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from functools import lru_cache

from windowseat.errors import InvalidRequest
from windowseat.fitting import MemoryLine
from windowseat.language import has, terms
from windowseat.memory.claims import Claim, value_of
from windowseat.store import Item, StoredMessage
from windowseat.store.records import Origin
from windowseat.tokens import Estimate

MOST = {"fact": 30, "relationship": 5}
VITAL = ("allergies", "conditions", "name", "diet")


def day(time: float) -> str:
    return datetime.fromtimestamp(time).date().isoformat()


def new_item(claim: Claim, now: float, origin: Origin, source: StoredMessage | None = None) -> Item:
    """The id depends on the source and the text, so learning the same thing twice changes nothing."""
    place = source.link if source else repr(now).encode()
    id = hashlib.sha256(place + claim.kind.encode() + claim.text.encode()).hexdigest()[:12]
    item = Item(id, claim.kind, claim.slot, claim.text, now, origin)
    return replace(item, link=source.link, digest=source.digest, chat=source.chat, time=source.time) if source else item


class Ledger:
    def __init__(self, items: Iterable[Item], pin_quota: int) -> None:
        self.items = {item.id: item for item in items}  # in the order of entry
        self._before = self.items.copy()
        self.changed: dict[str, Item] = {}
        self._pin_quota = pin_quota

    def current(self, kind: str) -> list[Item]:
        return [item for item in self.items.values() if item.kind == kind and not item.ended]

    def knew(self, item: Item) -> bool:
        """Whether the ledger held this when it was opened, as true or as history."""
        kin = (other for other in self._before.values() if other.slot == item.slot and other.kind == item.kind)
        return item.id in self._before or any(_repeats(item, other) for other in kin)

    def enter(self, item: Item) -> Item:
        """Returns the item, or the one that already says the same."""
        rivals = [other for other in self.current(item.kind) if other.slot == item.slot]
        if (same := self.items.get(item.id)) and not _comes_back(item, same, rivals):
            return same
        if same := next((other for other in rivals if _repeats(item, other)), None):
            return same
        if item.kind == "pin":
            self._check_quota([*rivals, item])
        elif any(other.time > item.time for other in rivals if _replaces(item, other)):
            item = replace(item, ended="superseded")  # it was said before the value that stands
        else:
            for other in rivals:
                if _replaces(item, other):
                    self.end(other)
        item = self._append(item)
        if len(held := self.current(item.kind)) > MOST.get(item.kind, len(held)):
            self._put(replace(min(held, key=_staying_power), ended="evicted"))
        return item

    def enter_old(self, items: Iterable[Item]) -> None:
        """Years of chats hold thousands of remarks. Those that find no room at once leave no trace."""
        for item in sorted(items, key=lambda item: item.time):
            if not self.knew(item):
                self.enter(item)
                for id in [
                    id for id, other in self.changed.items() if other.ended == "evicted" and id not in self._before
                ]:
                    del self.changed[id], self.items[id]

    def restore(self, items: Iterable[Item]) -> None:
        """Into an empty ledger exactly as they were, and into any other by its rules."""
        for item in items:
            if item.id not in self.items:
                if item.ended or not self._before:
                    self._append(item)
                else:
                    self.enter(item)

    def _append(self, item: Item) -> Item:
        """With no rule applied."""
        last = next(reversed(self.items.values()), None)
        self.items.pop(item.id, None)
        self._put(item := replace(item, number=last.number + 1 if last else 1))
        return item

    def end(self, item: Item) -> None:
        self._put(replace(item, ended="superseded"))

    def outdated(self) -> list[Item]:
        """What was replaced, and has not been said again since."""
        held = [item for item in self.items.values() if not item.ended]
        old = (item for item in self.items.values() if item.ended == "superseded")
        return [item for item in old if not any(_repeats(item, other) for other in held if other.slot == item.slot)]

    def standing(self, topic: str) -> tuple[MemoryLine, ...]:
        """For the prompt, most important first, in case not all fit."""
        words = terms(topic)
        facts = self.current("fact")
        facts.sort(key=lambda item: (item.slot not in VITAL, not words & terms(item.text), -item.time, -item.number))
        earlier = {item.slot: item.text for item in self.outdated() if item.kind == "relationship"}
        return tuple(
            MemoryLine(
                item.id,
                item.kind,
                item.text,
                date=day(item.time) if has("relative", item.text) else "",
                before=earlier.get(item.slot, "") if item.kind == "relationship" else "",
            )
            for item in (*self.current("pin"), *self.current("relationship"), *facts)
        )

    def _put(self, item: Item) -> None:
        self.items[item.id] = self.changed[item.id] = item

    def _check_quota(self, pins: list[Item]) -> None:
        if (tokens := sum(Estimate()(pin.text) + 6 for pin in pins)) > self._pin_quota:
            raise InvalidRequest(
                f"That pin would bring the pins to about {tokens} tokens, and their quota is {self._pin_quota}. "
                "Forget a pin, or raise the setting pin_quota."
            )


def _staying_power(item: Item) -> tuple[bool, bool, float]:
    """One more taste must not push out where the user lives."""
    return item.slot in VITAL, _holds_one(item.slot), item.time


def _comes_back(item: Item, same: Item, rivals: list[Item]) -> bool:
    """The same words, said again. They may be a regeneration, so they undo no correction."""
    is_corrected = item.kind == "pin" or any(other.origin == "manual" for other in rivals)
    return bool(same.ended) and item.time > same.time and not is_corrected


def _holds_one(slot: str) -> bool:
    """A slot with a plural name holds several values."""
    return ":" in slot or not slot.endswith("s")


@lru_cache(maxsize=16_384)
def _sense(text: str) -> tuple[bool, frozenset[str]]:
    return has("negation", text), frozenset(value_of(text))


def _repeats(new: Item, old: Item) -> bool:
    if new.kind != "fact" or new.text == old.text:
        return new.text.casefold() == old.text.casefold()
    (denies, value), (denied, old_value) = _sense(new.text), _sense(old.text)
    return denies == denied and bool(value) and value <= old_value


def _replaces(new: Item, old: Item) -> bool:
    """Among several values, a new one replaces only its own. So does a denial: "not in Oslo" leaves Busan."""
    (denies, value), (_, old_value) = _sense(new.text), _sense(old.text)
    if _holds_one(new.slot):
        return not (denies and new.kind == "fact" and new.origin != "manual") or bool(value & old_value)
    changes_role = new.slot == "roles" and has("change", new.text) and not denies
    return changes_role or (bool(old_value) and old_value <= value)
