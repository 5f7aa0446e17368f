"""What stays of the forgotten, so that a resent history does not teach it again: hashes and places, never text."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from windowseat.language.sentences import Range
from windowseat.statements import GAP
from windowseat.store import Item, Location, Redaction, StoredMessage

EVERY_TURN = 10**9
TO_THE_END = 2**31 - 1  # of a message whose length is not known


@dataclass(frozen=True)
class Tombstones:
    """A record of what is forgotten: `redactions` for parts of messages, and `marks` for whole things.

    A mark is an item's, or a message's digest for all its copies, or its link for one.
    A message that is covered takes the rest of its turn along, or as many more turns as a `reaching` mark says.
    """

    marks: frozenset[bytes] = frozenset()
    redactions: frozenset[Redaction] = frozenset()

    @classmethod
    def at(cls, places: Iterable[Location]) -> "Tombstones":
        """For these statements, in just one copy of each message."""
        return cls(redactions=frozenset(Redaction(Redaction.at(at.link), at.start, at.stop) for at in places))

    def __bool__(self) -> bool:
        return bool(self.marks or self.redactions)

    def __or__(self, other: "Tombstones") -> "Tombstones":
        return Tombstones(self.marks | other.marks, self.redactions | other.redactions)

    @cached_property
    def spans(self) -> dict[bytes, list[Range]]:
        by_key = defaultdict(list)
        for key, start, stop in self.redactions:
            by_key[key].append((start, stop))
        return dict(by_key)

    @staticmethod
    def reaching(link: bytes, turns: int) -> bytes:
        """The mark for the message after this one, with 1, or for all later ones, with EVERY_TURN."""
        return hashlib.sha256(link + str(turns).encode()).digest()

    @classmethod
    def of_turn(cls, message: StoredMessage, replies: Iterable[bytes]) -> "Tombstones":
        """For one copy of a message, and the rest of its turn.

        A first message's link is its digest, and as a mark would also take each later chat that opens alike.
        """
        if message.parent:
            return cls(frozenset([message.link]))
        return cls(frozenset(replies)) | cls.at([Location(message.link, 0, TO_THE_END)])

    def text_left(self, message: StoredMessage, covered: dict[bytes, int]) -> str | None:
        """What they leave of a message, or None if they do not touch it.

        `covered` has, for each earlier message that went whole, how many turns go with it, its own included.
        """
        link, digest = message.link, message.digest
        turns = covered.get(message.parent or b"", 0)
        if message.role == "user":
            turns -= 1
        if self.covers(link, digest):
            further = next((more for more in (EVERY_TURN, 1) if self.reaching(link, more) in self.marks), 0)
            turns = max(turns, 1 + further)
        if turns > 0:
            covered[link] = turns
            return ""
        return self.apply(link, digest, message.text) if self.touches(link, digest) else None

    def touches(self, link: bytes, digest: bytes) -> bool:
        return self.covers(link, digest) or digest in self.spans or Redaction.at(link) in self.spans

    def covers(self, link: bytes, digest: bytes) -> bool:
        return digest in self.marks or link in self.marks

    def apply(self, link: bytes, digest: bytes, text: str) -> str:
        return "" if self.covers(link, digest) else with_gaps(text, self._spans_in(link, digest))

    def reaches(self, item: Item) -> bool:
        """Whether the item was forgotten, or the statement that it was learned from."""
        link, digest = item.message or b"", item.digest or b""
        places = (Location(link, *span) for span in self._spans_in(link, digest))
        return item.mark in self.marks or self.covers(link, digest) or item.overlaps(places)

    def _spans_in(self, link: bytes, digest: bytes) -> list[Range]:
        return [*self.spans.get(digest, ()), *self.spans.get(Redaction.at(link), ())]


def with_gaps(text: str, spans: Iterable[Range]) -> str:
    """The text with these spans blanked. Where nothing else is left, not even the length stays."""
    for start, stop in spans:
        text = text[:start] + GAP * len(text[start:stop]) + text[stop:]
    return text if text.replace(GAP, "").strip() else ""
