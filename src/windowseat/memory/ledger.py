"""The rules for facts, pins and relationships: what replaces what, and how many there may be."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from windowseat.errors import InvalidRequest
from windowseat.fitting import Standing
from windowseat.language import has, terms
from windowseat.memory.claims import Claim, value_of
from windowseat.store import Item, Said
from windowseat.store.records import Origin
from windowseat.tokens import Estimate

MOST = {"fact": 30, "relationship": 5}
VITAL = ("allergies", "conditions", "name", "diet")


def day(time: float) -> str:
    return datetime.fromtimestamp(time).date().isoformat()


def new_item(claim: Claim, now: float, origin: Origin, source: Said | None = None) -> Item:
    """The id depends on the source and the text, so learning the same thing twice changes nothing."""
    place = source.link if source else repr(now).encode()
    id = hashlib.sha256(place + claim.kind.encode() + claim.text.encode()).hexdigest()[:12]
    item = Item(id, claim.kind, claim.slot, claim.text, now, origin)
    return replace(item, link=source.link, digest=source.digest, chat=source.chat, time=source.time) if source else item


class Ledger:
    def __init__(self, items: Iterable[Item], pin_quota: int) -> None:
        self.items = {item.id: item for item in items}  # oldest first
        self.changed: dict[str, Item] = {}
        self._pin_quota = pin_quota

    def current(self, kind: str) -> list[Item]:
        return [item for item in self.items.values() if item.kind == kind and not item.ended]

    def enter(self, item: Item) -> Item:
        """Returns the item, or the one that already says the same."""
        rivals = [other for other in self.current(item.kind) if other.slot == item.slot]
        if same := self.items.get(item.id) or next((other for other in rivals if _repeats(item, other)), None):
            return same
        if item.kind == "pin":
            self._check_quota([*rivals, item])
        elif any(other.time > item.time for other in rivals if _replaces(item, other)):
            item = replace(item, ended="superseded")  # it was said before the value that stands
        else:
            for other in rivals:
                if _replaces(item, other):
                    self.end(other)
        self._put(item := replace(item, number=max((other.number for other in self.items.values()), default=0) + 1))
        if len(held := self.current(item.kind)) > MOST.get(item.kind, len(held)):
            self._put(replace(min(held, key=lambda other: other.slot in VITAL), ended="evicted"))
        return item

    def end(self, item: Item) -> None:
        self._put(replace(item, ended="superseded"))

    def outdated(self) -> list[Item]:
        """What was replaced, and has not been said again since."""
        standing = {item.text for item in self.items.values() if not item.ended}
        return [item for item in self.items.values() if item.ended == "superseded" and item.text not in standing]

    def standing(self, topic: str) -> tuple[Standing, ...]:
        """For the prompt, most important first, in case not all fit."""
        words = terms(topic)
        facts = self.current("fact")
        facts.sort(key=lambda item: (item.slot not in VITAL, not words & terms(item.text), -item.number))
        earlier = {item.slot: item.text for item in self.outdated() if item.kind == "relationship"}
        return tuple(
            Standing(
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


def _repeats(new: Item, old: Item) -> bool:
    if new.kind != "fact":
        return new.text.casefold() == old.text.casefold()
    same_way = has("negation", new.text) == has("negation", old.text)
    return same_way and bool(value_of(new.text)) and value_of(new.text) <= value_of(old.text)


def _replaces(new: Item, old: Item) -> bool:
    """A slot with a plural name holds several values, of which a new one replaces only its own."""
    if ":" in new.slot or not new.slot.endswith("s"):
        return True
    changes_role = new.slot == "roles" and has("change", new.text) and not has("negation", new.text)
    return changes_role or (bool(value_of(old.text)) and value_of(old.text) <= value_of(new.text))
