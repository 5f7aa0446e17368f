"""The rules for facts, pins and relationships: what is current, what replaces what, and how many there may be.

A wrong replacement hides something true, so when in doubt both stay.
"""

import hashlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from datetime import datetime
from functools import cache

from windowseat.errors import InvalidRequest
from windowseat.fitting import MemoryLine
from windowseat.language import terms
from windowseat.language.words import terms_in_order
from windowseat.statements import Reader, Statement
from windowseat.statements.reader import PREFIX
from windowseat.statements.statement import LIKELY, ONE_VALUE
from windowseat.store import Item
from windowseat.tokens import Estimate

MOST = {"fact": 30, "relationship": 5}  # for each speaker
INSTRUCTION = "instruction"  # the slot of a fact that tells how the user always wants to be answered
SURE, SURE_OF_A_PIN = 0.6, 0.7
VITAL = ("allergy", "health", "name", "diet", "allergies", "conditions")  # the last two as format 1 called them


def day(time: float) -> str:
    return datetime.fromtimestamp(time).date().isoformat()


def item_id(*parts: bytes | str) -> str:
    """The same source and text give the same id, so learning a thing twice changes nothing."""
    return hashlib.sha256(b"".join(p if isinstance(p, bytes) else p.encode() for p in parts)).hexdigest()[:12]


class FactSet:
    """One scope's items, with their history. It notes what has changed, for the transaction that it belongs to."""

    def __init__(
        self,
        items: Iterable[Item],
        abandoned: Collection[bytes],
        pin_quota: int,
        reader: Reader,
        order_of: Callable[[bytes | None], int] = lambda _: 0,
    ) -> None:
        self.items = {item.id: item for item in items}  # in the order of entry
        self.changed: dict[str, Item] = {}
        self.dropped: set[str] = set()
        self._abandoned, self._pin_quota, self._reader, self._order_of = abandoned, pin_quota, reader, order_of
        self._stored = set(self.items)
        self.is_foreign: Callable[[Item], bool] = lambda _: False  # of another playthrough than the one at hand
        self.statement, self._value_of = cache(reader.read_one), cache(reader.value_of)

    def current(self) -> list[Item]:
        return list(filter(self.is_current, self.items.values()))

    def is_current(self, item: Item) -> bool:
        """What was said on an abandoned branch does not count, so what it replaced is back."""
        if self._is_abandoned(item):
            return False
        while item.ended == "superseded":
            successor = self.items.get(item.replaced_by or "")
            if not (successor and successor.number > item.number and self._is_abandoned(successor)):
                break
            item = successor
        return not item.ended

    def with_pin(self, id: str) -> Item | None:
        """The fact that bears the pin with this id."""
        return next((item for item in self.current() if item.pin == id), None)

    def outdated(self) -> list[Item]:
        """What was replaced, and has not been said again since."""
        held = {item.text for item in self.current()}
        replaced = (item for item in self.items.values() if item.ended == "superseded")
        return [item for item in replaced if item.text not in held and not self.is_foreign(item)]

    def set_aside(self) -> list[Item]:
        return [item for item in self.items.values() if item.ended == "set_aside"]

    def wordings(self, item: Item) -> list[Item]:
        """The item, and those that were corrected into it."""
        found = [item]
        for newer in found:
            if newer.origin == "manual":
                found += (
                    old for old in self.items.values() if _was_corrected(old, newer, self.items) and old not in found
                )
        return found

    def lines(self, topic: str) -> tuple[MemoryLine, ...]:
        """For the prompt, most important first, in case not all fit."""
        words, current = terms(topic), self.current()
        pins = [item for item in current if item.is_pinned]
        bonds = [item for item in current if item.kind == "relationship" and not item.is_pinned]
        facts = [item for item in current if item.kind == "fact" and not item.is_pinned]
        facts.sort(key=lambda item: (-_rank(item), not words & terms(item.text), -item.time, -item.number))
        earlier = {item.slot: item.text for item in self.outdated() if item.kind == "relationship"}
        homes = [(item.name, item.slot) for item in facts if item.slot in ONE_VALUE]
        return tuple(
            MemoryLine(
                item.pin or item.id,
                "pin" if item.is_pinned else item.kind,
                item.text,
                date=day(item.time) if item.is_dated or homes.count((item.name, item.slot)) > 1 else "",
                before=earlier.get(item.slot, "") if item.kind == "relationship" else "",
                label="rule" if item.slot == INSTRUCTION and not item.is_pinned else "",
                speaker="" if item.text.startswith(f"{item.name}:") else item.name,
            )
            for item in (*pins, *bonds, *facts)
        )

    def learn(self, item: Item, is_latest: bool) -> None:
        """Unless it was just said, it may be old news, and must not bring an old value back."""
        known = self.items.get(item.id)
        if known and not (is_latest and self._comes_back(item, known)):
            return
        if not is_latest and any(self._is_old_news(item, other) for other in self.items.values()):
            return
        rivals = [other for other in self.current() if other.name == item.name and _are_comparable(item, other)]
        if same := next((other for other in rivals if self._repeats(other, item)), None):
            if item.is_pinned:
                self.pin(same)
            return
        later = [] if is_latest else [other for other in rivals if self._when(other) > self._when(item)]
        if successor := next((other for other in later if self.replaces(item, other)), None):
            self.append(replace(item, ended="superseded", replaced_by=successor.id))
            return
        ended = [other for other in rivals if other not in later and self.replaces(other, item)]
        if item.is_pinned:
            self._check_quota(item, ended)
        self.supersede(ended, item)
        self._evict(item)

    def supersede(self, ended: Collection[Item], item: Item) -> Item:
        """A pin follows its fact. The old fact keeps it too, for the case that the new one is edited away."""
        if not item.is_pinned and (pinned := next((old for old in ended if old.is_pinned), None)):
            item = replace(item, pin=pinned.pin or _pin_id(pinned), is_provisional=False)
        for old in ended:
            self.put(replace(old, ended="superseded", replaced_by=item.id))
        return self.append(item)

    def pin(self, item: Item) -> Item:
        """Marks a fact, or enters a new pin."""
        if not (item.is_pinned and item.id in self.items):
            self._check_quota(item, ())
            item = self.append(item) if item.kind == "pin" else replace(item, pin=_pin_id(item))
            self.put(item := replace(item, is_provisional=False))
        return item

    def correct(self, old: Item, new: Item) -> Item:
        if old.is_pinned:
            self._check_quota(new, [old])
        self.put(old := replace(old, is_provisional=False))
        return self.supersede([old], new)

    def restore(self, item: Item) -> Item:
        """Brings back what was set aside."""
        if item.is_pinned:
            self._check_quota(item, ())
        self.put(item := replace(item, ended=None))
        return item

    def forget(self, item: Item) -> None:
        """What it replaced stays outdated, unless that is back already."""
        if self._is_abandoned(item):
            self.withdraw(item)
        else:
            self.drop(item)

    def withdraw(self, item: Item) -> None:
        """As if it had never been entered."""
        self.drop(item)
        for old in [old for old in self.items.values() if old.replaced_by == item.id]:
            is_back = item.ended != "superseded"
            self.put(replace(old, ended=None if is_back else old.ended, replaced_by=item.replaced_by))

    def append(self, item: Item) -> Item:
        """With no rule applied."""
        last = next(reversed(self.items.values()), None)
        self.items.pop(item.id, None)
        self.put(item := replace(item, number=last.number + 1 if last else 1))
        return item

    def put(self, item: Item) -> None:
        self.items[item.id] = self.changed[item.id] = item
        self.dropped.discard(item.id)

    def drop(self, item: Item) -> None:
        self.items.pop(item.id, None)
        self.changed.pop(item.id, None)
        self.dropped |= {item.id} & self._stored

    def replaces(self, old: Item, new: Item) -> bool:
        if new.kind == "relationship":
            return old.slot == new.slot
        if old.link and old.link == new.link:
            return False
        was, now = self.statement(old.text), self.statement(new.text)
        if old.slot == INSTRUCTION:  # a remark on its subject is no change of mind
            return new.slot == INSTRUCTION and self._reader.relation(was, now).replaces >= SURE
        if _are_about_others(was, now):
            return False
        if now.labels.denies >= LIKELY > was.labels.denies and self._value(new) - was.terms and not old.is_pinned:
            return False  # a denial ends only just what it names
        if self._value(old) < self._value(new) and now.labels.reversal < LIKELY:
            return False  # it only adds to it
        has_one_value = was.topic in ONE_VALUE or (
            was.topic == "tool" and now.labels.reversal >= LIKELY and len(was.terms & now.terms) > 1
        )
        same_thing = float(was.topics @ now.topics) * has_one_value  # such as the town, or the tool for one job
        needed = SURE_OF_A_PIN if old.is_pinned else SURE - same_thing / 2
        repeats, replaces = self._reader.relation(was, now)
        has_other_value = bool(self._value(old) - now.terms and self._value(new) - was.terms)
        return replaces + repeats * same_thing * has_other_value / 2 >= needed

    def _value(self, item: Item) -> frozenset[str]:
        return self._value_of(item.text)

    def _repeats(self, old: Item, new: Item) -> bool:
        if self._value(old) != self._value(new):
            return False
        return self._reader.relation(self.statement(old.text), self.statement(new.text)).repeats >= LIKELY

    def _is_old_news(self, item: Item, other: Item) -> bool:
        if item.link and item.link == other.link and (item.text in other.text or other.text in item.text):
            return True
        is_same = other.name == item.name and item.text.casefold() == other.text.casefold()
        return bool(other.ended) and is_same and not self.is_foreign(other)

    def _comes_back(self, item: Item, known: Item) -> bool:
        """The same words, said again. They may be a regeneration, so they undo nothing that the owner did."""
        successor = self.items.get(known.replaced_by or "")
        is_corrected = known.ended in ("unpinned", "set_aside") or (successor and successor.origin == "manual")
        return not self.is_current(known) and item.time > known.time and not is_corrected

    def _is_abandoned(self, item: Item) -> bool:
        """Not if the owner pinned this very item. A pin that only followed it has another's id."""
        return (item.link in self._abandoned or self.is_foreign(item)) and item.pin != _pin_id(item)

    def _when(self, item: Item) -> tuple[float, bool, int]:
        return item.time, item.origin == "manual", self._order_of(item.link)

    def _evict(self, new: Item) -> None:
        """Years of chats hold thousands of remarks. Those that leave before they were ever stored leave no trace."""
        held = [item for item in self.current() if (item.kind, item.name) == (new.kind, new.name) and not item.pin]
        if len(held) > MOST.get(new.kind, len(held)):
            weakest = min(held, key=lambda item: (_rank(item), item.slot in ONE_VALUE, item.time))
            if weakest.id in self._stored:
                self.put(replace(weakest, ended="evicted"))
            else:
                self.drop(weakest)

    def _check_quota(self, new: Item, leaving: Collection[Item]) -> None:
        pins = [new, *(item for item in self.current() if item.is_pinned and item not in leaving)]
        if (tokens := sum(Estimate()(pin.text) + 6 for pin in pins)) > self._pin_quota:
            raise InvalidRequest(
                f"That pin would bring the pins to about {tokens} tokens, and their quota is {self._pin_quota}. "
                "Forget a pin, or raise the setting pin_quota."
            )


def _rank(fact: Item) -> int:
    """No question brings an instruction to mind, so it must not depend on the topic for its place."""
    return 2 if fact.slot in VITAL else 1 if fact.slot == INSTRUCTION else 0


def _pin_id(item: Item) -> str:
    return item_id(item.id, "pin")


def _are_about_others(was: Statement, now: Statement) -> bool:
    """Whether each is about another person. In most languages, who is meant comes first."""
    if abs(was.labels.third - now.labels.third) >= LIKELY:
        return True
    old, new = (terms_in_order(PREFIX.sub("", statement.text)) for statement in (was, now))
    if not (old and new) or old[0] in new or new[0] in old:
        return False
    is_parallel = old[1:2] == new[1:2] and min(len(old), len(new)) > 2  # "My boss drives a Kia", "My aunt drives …"
    return is_parallel or min(was.labels.third, now.labels.third) >= LIKELY


def _are_comparable(item: Item, other: Item) -> bool:
    return (item.kind == "relationship") == (other.kind == "relationship")


def _was_corrected(old: Item, new: Item, items: dict[str, Item]) -> bool:
    """Format 1 did not say what replaced an item. There it is the next of its slot, and for a pin the most alike."""
    if old.replaced_by or old.ended != "superseded":
        return old.replaced_by == new.id
    later = [
        item for item in items.values() if item.number > old.number and (item.kind, item.slot) == (old.kind, old.slot)
    ]
    words = terms(old.text) if old.slot not in ONE_VALUE else set()
    return new is max(later, key=lambda item: len(words & terms(item.text)), default=None)
