"""Enters items into the log, each linked to those that it probably changes or repeats, or that do so to it."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from windowseat.language import terms
from windowseat.memory.entries import NewItem
from windowseat.memory.log import Log
from windowseat.recall.vectors import from_stored
from windowseat.statements import Reader, Statement
from windowseat.statements.links import LINKED, Neighbours, likeliest
from windowseat.statements.networks import Floats
from windowseat.statements.reader import Relation
from windowseat.store import Item, Link

HELD = 4096  # items


class Linker:
    """An index of the items of one log and its copies. It may know of some that have gone since."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._neighbours = Neighbours[str]()
        self._read = lru_cache(HELD)(lambda text, vector: reader.read_one(text, _floats(vector)))
        self._seen = 0  # of the log's journal

    def enter(self, log: Log, entry: NewItem, is_visible: Callable[[Item], bool]) -> None:
        """Adds an item and its frame, and links it to its rivals. A link is stored on the later item of its pair."""
        for part in entry.frame:
            if part.id not in log.items:
                log.add(part)
        item = entry.item
        relations = self._relations(log, item, is_visible)
        changed = (log.items[id] for id, relation in relations.items() if relation.changes >= 2 * LINKED)
        if entry.needs_link and not any(old.order < item.order for old in changed):
            return
        log.add(item)
        for id, relation in relations.items():
            earlier, later = sorted((log.items[id], log.items[item.id]), key=lambda linked: linked.order)
            if any(link.earlier == earlier.id and not link.strength for link in later.links):
                continue  # the owner has cut this link
            others = [link for link in later.links if link.earlier != earlier.id]
            link = Link(earlier.id, round(relation.repeats, 3), round(relation.changes, 3))
            log.put(replace(later, links=(*others, link)))

    def statement(self, log: Log, item: Item) -> Statement:
        """The item as the reader sees it, with the terms of its frame."""
        return replace(self._read(item.text, item.vector), terms=_terms(log, item))

    def _relations(self, log: Log, item: Item, is_visible: Callable[[Item], bool]) -> dict[str, Relation]:
        def is_rival(id: str) -> bool:
            other = log.items.get(id)
            if not other or other.kind == "statement" or other.ended or other.name != item.name or id == item.id:
                return False
            is_apart = not item.message or other.message != item.message
            return is_apart and (other.kind == "relationship") == (item.kind == "relationship") and is_visible(other)

        if item.kind == "relationship":  # each of its sides has one value
            earlier = [id for id, old in log.items.items() if old.slot == item.slot and old.order < item.order]
            return dict.fromkeys(list(filter(is_rival, earlier))[-2:], Relation(0, 1))
        self._catch_up(log)
        new = self.statement(log, item)
        rivals = [log.items[id] for id in self._neighbours.nearest(new, is_rival)]
        pairs = []  # the earlier one first
        for rival in rivals:
            other = self.statement(log, rival)
            pairs.append((other, new) if rival.order <= item.order else (new, other))
        relations = self._reader.relations(pairs)
        return likeliest({rival.id: relation for rival, relation in zip(rivals, relations, strict=True)})

    def _catch_up(self, log: Log) -> None:
        for item in log.journal[self._seen :]:
            if item.kind != "statement":
                self._neighbours.add(item.id, _terms(log, item) | {f"#{item.slot}"}, _floats(item.vector))
        self._seen = len(log.journal)


def _floats(vector: bytes | None) -> Floats | None:
    return from_stored(vector) if vector else None


def _terms(log: Log, item: Item) -> frozenset[str]:
    return terms(item.text).union(*(terms(log.items[id].text) for id in item.frame if id in log.items))
