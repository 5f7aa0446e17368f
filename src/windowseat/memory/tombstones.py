"""What stays of the forgotten, so that a resent history does not teach it again: hashes and places, never text."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from windowseat.language.sentences import Range
from windowseat.statements import GAP
from windowseat.store import Item, Redaction


@dataclass(frozen=True)
class Tombstones:
    """`marks` are of whole things: an item's mark, a digest for all copies of a message, a link for one."""

    marks: frozenset[bytes] = frozenset()
    redactions: frozenset[Redaction] = frozenset()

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

    def touches(self, link: bytes, digest: bytes) -> bool:
        return self.covers(link, digest) or digest in self.spans or Redaction.at(link) in self.spans

    def covers(self, link: bytes, digest: bytes) -> bool:
        return digest in self.marks or link in self.marks

    def apply(self, link: bytes, digest: bytes, text: str) -> str:
        return "" if self.covers(link, digest) else with_gaps(text, self._spans_in(link, digest))

    def reaches(self, item: Item) -> bool:
        """Whether the item was forgotten, or the statement that it was learned from."""
        link, digest = item.link or b"", item.digest or b""
        if item.mark in self.marks or self.covers(link, digest):
            return True
        if item.start is None or item.stop is None:
            return False
        return any(start < item.stop and item.start < stop for start, stop in self._spans_in(link, digest))

    def _spans_in(self, link: bytes, digest: bytes) -> list[Range]:
        return [*self.spans.get(digest, ()), *self.spans.get(Redaction.at(link), ())]


def with_gaps(text: str, spans: Iterable[Range]) -> str:
    """Where nothing else is left, not even the length stays."""
    for start, stop in spans:
        text = text[:start] + GAP * len(text[start:stop]) + text[stop:]
    return text if text.replace(GAP, "").strip() else ""
