"""Where a statement was repeated: by the same speaker, or by the assistant in a reply.

What was said of somebody else in the same words is no echo, and neither is an answer to that.
"""

from collections.abc import Collection, Container
from functools import cache
from itertools import islice

from windowseat.language import terms
from windowseat.language.patterns import is_impersonal
from windowseat.language.words import keywords
from windowseat.memory.archive import Archive
from windowseat.statements import Reader
from windowseat.statements.statement import LIKELY
from windowseat.store import Item, Location, StoredMessage

LOOKED_BACK = 6  # messages, in which the user may have brought the same word up for another reason
UNMISTAKABLE = 6  # characters of a number or a code


class Echoes:
    """Finds the statements that repeat one item."""

    def __init__(self, item: Item, archive: Archive, reader: Reader) -> None:
        self._item, self._archive, self._reader = item, archive, reader
        self._statement, self._value = reader.read_one(item.text), reader.value_of(item.text)
        self.source = source_of(item, archive)
        self.includes = cache(self._includes)

    def find(self, among: Container[bytes] | None = None) -> list[Location]:
        """With the statement itself. `among` limits the search to the messages with these links."""
        candidates = [*filter(None, [self.source]), *self._archive.holding(self._value)]
        return [at for at in candidates if (among is None or at.link in among) and self.includes(at)]

    def may_be_in(self, text: str) -> bool:
        """A quick test, for text in lower case. A stem's last letter may not be its word's."""
        return any(term[: max(len(term) - 1, 2)] in text for term in self._value)

    def _includes(self, location: Location) -> bool:
        if self.source and location.overlaps(self.source):
            return True
        message, said = self._archive.messages[location.link], self._archive.text_at(location)
        if self._item.origin == "manual" and message.time < self._item.time:  # it may have been pinned from there
            return False
        return self._is_restated(message, said) if message.role == "user" else self._is_repeated(message, said)

    def _is_restated(self, message: StoredMessage, said: str) -> bool:
        if not self._value <= keywords(said) or (message.name or self._item.name) != self._item.name:
            return False
        old, new = self._statement, self._reader.read_one(said)
        if (new.labels.third >= LIKELY) > (old.labels.third >= LIKELY):
            return False
        before, verbatim, _ = said.casefold().partition(old.text.casefold().rstrip(".!。"))
        if (verbatim and not terms(before)) or max(new.labels.forget, new.labels.remember) >= LIKELY:
            return True
        if _code_length(self._value) >= UNMISTAKABLE:
            return True
        return not new.is_question and self._reader.relation(old, new).repeats >= LIKELY / 2

    def _is_repeated(self, message: StoredMessage, said: str) -> bool:
        found, archive = keywords(said), self._archive
        if not (shared := self._value & found):
            return False
        asked = [older for older in islice(archive.path(message), LOOKED_BACK) if older.role == "user"]
        mentions = [
            at for older in asked for at in archive.statements_of(older.link) if shared & keywords(archive.text_at(at))
        ]
        others = [self._reader.read_one(archive.text_at(at)) for at in mentions if not self.includes(at)]
        if any((other.terms - self._statement.terms) & found for other in others if not other.is_question):
            return False
        turn = asked[0].link if asked else None
        if turn == self._item.link or any(at.link == turn and self.includes(at) for at in mentions):
            return 3 * len(shared) >= len(self._value)
        if message.role == "tool" or message.time < self._item.time or 2 * len(shared) < len(self._value):
            return False
        if not others and shared == self._value and self._is_asked_for(shared, asked[:1]):
            return True
        if others or all(map(is_impersonal, [said, *(older.text for older in asked[:1])])):
            return self._statement.terms <= found
        return True

    def _is_asked_for(self, value: Collection[str], asked: list[StoredMessage]) -> bool:
        """A reply may give a code alone: "It is 4471". A short one counts only if the question named the rest."""
        if not (length := _code_length(value)):
            return False
        rest = self._statement.terms - self._value - self._reader.weights.request_terms
        return length >= UNMISTAKABLE or any(rest and rest <= keywords(question.text) for question in asked)


def _code_length(value: Collection[str]) -> int:
    return sum(len(term) for term in value if any(map(str.isdigit, term)))


def as_item(message: StoredMessage, start: int, stop: int) -> Item:
    """Stands in for a statement that never became an item, so that its echoes can be found."""
    text = " ".join(message.text[start:stop].split())
    return Item("", "fact", "", text, message.time, "chat", message.link, start=start, stop=stop, name=message.name)


def source_of(item: Item, archive: Archive) -> Location | None:
    """An item of format 1 has no span, so its text is looked for."""
    if item.link and item.start is not None and item.stop is not None:
        return Location(item.link, item.start, item.stop)
    if not (message := archive.messages.get(item.link or b"")):
        return None
    start = message.text.replace("\xa0", " ").replace("\n", " ").find(item.text)
    return Location(message.link, start, start + len(item.text)) if start >= 0 else None
