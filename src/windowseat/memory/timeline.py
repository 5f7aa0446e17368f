"""The log as candidates for the prefix: pins, instructions, and what the user told of their life."""

from collections.abc import Container
from dataclasses import replace
from datetime import datetime
from functools import cached_property, lru_cache

from windowseat.evidence import UNDATED, Evidence, Quote
from windowseat.memory.histories import MOST_SAYINGS, Histories
from windowseat.memory.log import INSTRUCTION, View
from windowseat.notes.note import Later
from windowseat.store import Item
from windowseat.store.records import NO_TIME, short_id

VITAL = frozenset("name home address job employer allergy health diet partner family".split())
WEIGHTS = {"fact": 0.65, "todo": 0.9, "plan": 0.8, "news": 0.6}  # of what is not vital, against 1
FADING_DAYS = 90  # after which a todo, a plan or news is worth half
CHANGED = 0.1  # what a statement is still worth once it has surely changed
BENEFIT_OF_DOUBT = 1.6  # so that a weak link takes nothing from a statement
ABOVE_ANY_CHANCE = 2  # the value of a pin, a rule, or a word on the relationship
NEWS_OFFERED, NEWS_STEP = 1_000, 500  # items. No prefix holds so many, and each step moves the prefix once.
DAY = 24 * 3600


@lru_cache(maxsize=4096)
def day(time: float) -> str:
    return UNDATED if time == NO_TIME else datetime.fromtimestamp(time).date().isoformat()


class Timeline:
    """A view's items, as quotes with their values. `most` limits their number, unless it is 0."""

    def __init__(self, view: View, now: float, most: int = 0) -> None:
        self.view, self._now, self._most = view, now, most
        self._quotes: dict[str, Quote] = {}
        self._histories = Histories(view)

    @cached_property
    def candidates(self) -> tuple[Evidence, ...]:
        items = [item for item in self.view.items.values() if item.kind != "statement" and not item.ended]
        items = [item for item in items if item.id in self.view.pins or len(self.sayings(item)) <= MOST_SAYINGS]
        old_news = self._old_news(items)
        items = [item for item in items if item.id not in old_news]
        return tuple(self.candidate(item, self.value(item)) for item in self.limited(items))

    @cached_property
    def corrected(self) -> tuple[str, ...]:
        """The wordings that the owner has corrected, and that have not been said again since."""
        ended = [item.text for item in self.view.marked if item.ended and self.view.get(item.id)]
        held = {item.text for item in self.view.items.values() if not item.ended} if ended else ()
        return tuple(text for text in ended if text not in held)

    @cached_property
    def by_text(self) -> dict[str, Item]:
        return {item.text: item for item in self.view.items.values()}

    def limited(self, items: list[Item]) -> list[Item]:
        """The pins, and the most valuable of each speaker's others, in the order in which they were given."""
        if not self._most:
            return items
        ranked: dict[str, list[str]] = {}
        for item in sorted(items, key=lambda item: (self.value(item), item.order), reverse=True):
            if item.id not in self.view.pins:
                ranked.setdefault(item.name, []).append(item.id)
        beyond = {id for ids in ranked.values() for id in ids[self._most :]}
        return [item for item in items if item.id not in beyond]

    def value(self, item: Item) -> float:
        """How much an item deserves its room. Name, home, work, health and family outlast trivia."""
        if self._label(item):
            return ABOVE_ANY_CHANCE
        if item.pin_id or item.kind == "relationship" or (item.kind == "fact" and item.slot in VITAL):
            weight = 1.0
        elif item.kind == "fact" and not item.is_dated:
            weight = WEIGHTS["fact"]
        else:
            weight = WEIGHTS[item.kind] / (1 + max(self._now - item.time, 0) / (FADING_DAYS * DAY)) ** 0.5
        history = self._histories.of(item)
        if item.kind == "news" and history.kinds == {"todo"}:
            return CHANGED * weight * item.worth  # a todo's end needs no room without the todo
        worth = max(item.worth, history.worth)  # a change matters as much as what it changes
        weight = 1.0 if history.slots & VITAL else weight
        holds = self.view.chance_of_holding(self._last_saying(item)) * BENEFIT_OF_DOUBT
        return weight * worth * min(max(holds, CHANGED), 1)

    def candidate(self, item: Item, value: float) -> Evidence:
        parts = [part for part in self.view.frame(item) if not part.ended]
        frame, later = (tuple(map(self.quote, items)) for items in (parts, self.view.later(item, *parts)))
        return Evidence((self.quote(item),), value, frame, later, item.id in self.view.pins, item.number)

    def quote(self, item: Item) -> Quote:
        if item.id not in self._quotes:
            at, is_pin = item.location, item.id in self.view.pins
            self._quotes[item.id] = Quote(
                id=self.view.pins.get(item.id, item.id),
                message=short_id(at.link) if at else item.id,
                start=at.start if at else 0,
                stop=at.stop if at else len(item.text),
                speaker=item.role,
                text=item.text,
                date=day(item.time),
                order=item.order[:2],
                kind="pin" if is_pin else "fact" if item.kind == "pin" else item.kind,
                label=self._label(item),
                name=item.name,
            )
        return self._quotes[item.id]

    def as_recalled(self, item: Item, score: float) -> Quote:
        return replace(self.quote(item), label="", score=score, is_corrected=item.ended == "corrected")

    def later(self, text: str, own: Container[bytes | None]) -> list[Later]:
        """What chats other than that of `own` have said since of the statement with this text."""
        later = self.view.later(self.by_text[text]) if text in self.by_text else ()
        return [Later(item.text, day(item.time)) for item in later if item.message not in own]

    def sayings(self, item: Item) -> list[Item]:
        """The item, after its first few sayings if it has only ever been repeated."""
        history = self._histories.of(item)
        return [item] if history.has_changed else [*history.first, item]

    def _old_news(self, items: list[Item]) -> set[str]:
        """The ids of the news that is left to recall, so that years of it slow no turn. What ended a fact stays."""
        news = [item for item in items if item.kind == "news" and item.id not in self.view.pins]
        news = [item for item in news if self._histories.of(item).kinds <= {"news"}]
        steps = max(len(news) - NEWS_OFFERED, 0) // NEWS_STEP
        return {item.id for item in sorted(news, key=lambda item: item.order)[: steps * NEWS_STEP]}

    def _last_saying(self, item: Item) -> Item:
        """The item itself, unless it stands for later sayings of the same thing, which are not shown."""
        latest = self.view.latest(item)
        sayings = self.sayings(latest)
        is_last_shown = len(sayings) >= MOST_SAYINGS and sayings[MOST_SAYINGS - 1].id == item.id
        return latest if is_last_shown else item

    def _label(self, item: Item) -> str:
        """The label under which an item stands above the dates, if any. What has probably changed has none."""
        if item.id in self.view.pins:
            return "pinned"
        if not self.view.is_current(self._last_saying(item)):
            return ""
        return "rule" if item.slot == INSTRUCTION else "said to you" if item.kind == "relationship" else ""
