"""Every message of one scope, and the index of its statements."""

from array import array
from bisect import bisect_left
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile

import numpy as np

from windowseat.conversation import Message
from windowseat.memory.secrets import Secrets
from windowseat.memory.tombstones import Tombstones
from windowseat.memory.tree import ONE_CHAT, MessageTree
from windowseat.recall.index import NONE, Index
from windowseat.recall.vectors import Mask, from_stored
from windowseat.statements import Span, Vectors, spoken_text
from windowseat.statements.packed import is_current, pack, unpack
from windowseat.statements.reader import PREFIX
from windowseat.statements.split import storable
from windowseat.statements.statement import plain
from windowseat.store import Location, StoredMessage, Vector
from windowseat.store.records import short_id

MESSAGE_BYTES, STATEMENT_BYTES = 900, 1800
LONGEST_NAME = 64


class Archive(MessageTree):
    """A scope's messages. Secrets and what is forgotten are blanked as they come in, so no text needs filtering.

    The index knows a message as an *entry*. A redaction gives the message a new one, and leaves the old one unused.
    """

    def __init__(self, masks: bool) -> None:
        super().__init__()
        self.index = Index()
        self.tombstones = Tombstones()
        self.secrets = Secrets()
        self._masks = masks  # whether secrets are sought at all
        self.size = 0  # about bytes
        self.redacted: set[bytes] = set()  # the links that the tombstones reach
        # By link:
        self.without_vectors: dict[bytes, set[int]] = {}  # the statements that await their vectors
        self._users_without_vectors: dict[bytes, None] = {}  # an ordered set
        self._covered: dict[bytes, int] = {}  # for a message that went whole, how many turns go with it
        self._statements: dict[bytes, range] = {}
        self._places: dict[bytes, int] = {}  # in the order of arrival
        self._entries: dict[bytes, int] = {}
        self._roots: dict[bytes, bytes] = {}
        # By entry:
        self._links: list[bytes] = []
        self._times, self._is_hosted, self._speakers = array("d"), array("b"), array("i")
        self._chats = array("i")  # NONE for an unused entry
        self._speaker_numbers: dict[str, int] = {}
        self._chat_numbers: dict[tuple[str, bytes], int] = {}  # by name and root
        self._by_text: dict[str, bytes] = {}  # a message that says it, and has vectors

    def unseen(
        self, messages: Sequence[Message], links: Sequence[bytes], name: str, times: Sequence[float], whose: str = ""
    ) -> Iterator[StoredMessage]:
        """The messages of a chat that are not here. Add each before taking the next, which builds on it.

        `name` is the chat's, if the caller gave one. Otherwise one is made, which begins with `whose`.
        """
        known = len(list(takewhile(self.messages.__contains__, links)))
        for at in range(known, len(links)):
            message, link = messages[at], links[at]
            if link in self.messages:
                continue
            parent = self.messages[links[at - 1]] if at else None
            goes_on = message.role != "user" or self.is_at_least(ONE_CHAT, parent)
            inherited = parent.chat if parent and goes_on and parent.chat.startswith(whose) else ""
            chat = name or inherited or whose + link.hex()[:12]
            text = spoken_text(message) if message.sources or at else ""
            speaker = storable(str(message.extra.get("name") or ""))[:LONGEST_NAME] if message.role != "tool" else ""
            before = parent.link if parent else None
            yield StoredMessage(link, before, message.digest, chat, message.role, text, times[at], speaker)

    def add(self, message: StoredMessage, packed: bytes, chat: Container[bytes]) -> bytes:
        """Returns the message's packed statements: those given, if they can still be used."""
        given = message.text
        parent = self.messages.get(message.parent or b"")
        if self.tombstones and (text := self.tombstones.text_left(message, self._covered)) is not None:
            self.redacted.add(message.link)
            message = replace(message, text=text)
        if self._masks:
            message = self.secrets.masked(message, parent, chat)
        self.join(message)
        self._roots[message.link] = self._roots[parent.link] if parent else message.link
        self._places[message.link] = len(self._places)
        return self._enter(message, packed if message.text == given else b"")

    def changed_by(self, tombstones: Tombstones) -> list[StoredMessage]:
        """The messages from which these take something, as they would be left."""
        covered: dict[bytes, int] = {}
        texts = ((message, tombstones.text_left(message, covered)) for message in self.messages.values())
        return [replace(message, text=text) for message, text in texts if text not in (None, message.text)]

    def forget(self, tombstones: Tombstones) -> dict[bytes, bytes]:
        """Returns the packed statements of each message that changed."""
        if not tombstones:
            return {}
        self.tombstones |= tombstones
        changed = {}
        for link, message in self.messages.items():
            text = self.tombstones.text_left(message, self._covered)
            if text is None:
                continue
            self.redacted.add(link)
            if text != message.text:
                self._chats[self._entries[link]] = NONE
                self._by_text.pop(message.text, None)
                self.secrets.originals.pop(link, None)
                self._stop_awaiting_vectors(link)
                self.messages[link] = replace(message, text=text)
                changed[link] = self._enter(self.messages[link], b"")
        return changed

    def _enter(self, message: StoredMessage, packed: bytes) -> bytes:
        """Gives a message its entry in the index."""
        link, entry = message.link, len(self._links)
        if not is_current(packed):
            packed = pack(message.text, message.role)
        earlier = (self._statements[older.link] for older in islice(self.path(message), 1, 3))
        before = next((self.index.passage_of[numbers[-1]] for numbers in earlier if numbers), NONE)
        numbers = self.index.add(unpack(packed), entry, message.role == "user", before)
        self._entries[link], self._statements[link] = entry, numbers
        self._links.append(link)
        self._times.append(message.time)
        self._is_hosted.append(message.is_hosted)
        prefix = PREFIX.match(message.text)
        speaker = (message.name or (prefix[1] if prefix else "")).casefold()
        self._speakers.append(self._speaker_numbers.setdefault(speaker, len(self._speaker_numbers)))
        self._chats.append(self._chat_numbers.setdefault((message.chat, self._roots[link]), len(self._chat_numbers)))
        if numbers:
            self.without_vectors[link] = set(numbers)
            if message.role == "user":
                self._users_without_vectors[link] = None
        self.size += MESSAGE_BYTES + len(message.text) + STATEMENT_BYTES * len(numbers)
        return packed

    def place_of(self, link: bytes) -> int:
        return self._places[link]

    def was_sent_by_another(self, message: StoredMessage) -> bool:
        """Whether somebody else in a group has sent the very same words."""
        copies = (other for other in self.messages.values() if other.digest == message.digest)
        return bool(message.name) and any(other.name not in ("", message.name) for other in copies)

    def text_at(self, location: Location) -> str:
        return " ".join(self.messages[location.link].text[location.start : location.stop].split())

    def statements_of(self, link: bytes) -> list[Location]:
        return list(map(self._location, self._statements[link]))

    def named(self, id: str) -> Location | None:
        """A whole message, by its id, or a run of its statements, by `MESSAGE-START-STOP`."""
        message_id, *span = id.split("-")
        message = next((m for link, m in self.messages.items() if m.text and short_id(link) == message_id), None)
        if message is None:
            return None
        if not span:
            return Location(message.link, 0, len(message.text))
        statements = self.statements_of(message.link)
        first = next((at for at in statements if str(at.start) == span[0]), None)
        last = next((at for at in statements if str(at.stop) == span[-1]), None)
        return first._replace(stop=last.stop) if first and last and first.start < last.stop else None

    def passages_of(self, link: bytes) -> list[int]:
        """For each of a message's statements, the number of its passage."""
        return [self.index.passage_of[number] for number in self._statements[link]]

    def holding(self, words: Collection[str]) -> list[Location]:
        """The statements that hold any of these keywords."""
        (numbers,) = self.index.postings.of([words])
        current = (n for n in np.unique(numbers).tolist() if n in self._statements[self._link_of(n)])
        return list(map(self._location, current))

    def passage_at(self, location: Location) -> int:
        """The passage of the first statement that begins there or later in its message, or else NONE."""
        number = self._first_from(location)
        return NONE if number == NONE else self.index.passage_of[number]

    def next_start(self, location: Location) -> int | None:
        """Where the message's next statement begins, if there is one."""
        following = self._number(location) + 1
        return self.index.starts[following] if following in self._statements[location.link] else None

    def in_passage(self, passage: int) -> list[Location]:
        return list(map(self._location, self.index.statements_of(passage)))

    def within(
        self,
        hidden: Iterable[bytes],
        shown: Iterable[bytes] = (),
        beside: StoredMessage | None = None,
        elsewhere: bool = True,
        sees_local: bool = True,
    ) -> Mask:
        """Marks the passages of `shown` and, if `elsewhere`, the unhidden ones outside the chat of `beside`."""
        own = self._chats[self._entries[beside.link]] if beside else NONE
        chats = np.array(self._chats)
        allowed: Mask = (chats != own) & (chats != NONE) & elsewhere & (np.array(self._is_hosted, bool) | sees_local)
        allowed[[self._entries[link] for link in hidden if link in self._entries]] = False
        allowed[list(map(self._entries.__getitem__, shown))] = True
        return allowed.take(np.array(self.index.entry_of))

    def said_by(self, names: Iterable[str]) -> Mask:
        """Marks the passages of the speakers with these names, where a chat has several people."""
        numbers = [self._speaker_numbers[name] for name in names if name in self._speaker_numbers]
        return np.isin(self._speakers, numbers).take(np.array(self.index.entry_of))

    def said_between(self, first: float, last: float) -> Mask:
        times = np.array(self._times).take(np.array(self.index.entry_of))
        return (first <= times) & (times < last)

    def last_chat(self, allowed: Mask, own: Collection[bytes]) -> Mask:
        """Marks the passages of the latest chat among the allowed ones, but for the chat of `own`."""
        entries = np.array(self.index.entry_of)
        others = entries[allowed & ~np.isin(entries, [self._entries[link] for link in own])][::-1]
        if not len(others):
            return np.zeros_like(allowed)
        latest = others[np.array(self._times)[others].argmax()]
        path = self.path(self.messages[self._links[latest]])
        return np.isin(entries, [self._entries[message.link] for message in path]) & allowed

    def awaiting_vectors(self) -> Iterator[Location]:
        """The statements without vectors. What the reader needs comes first: the user's, newest first."""
        yield from (at for link in reversed(self._users_without_vectors) for at in self.awaited_by_reader(link))
        others = (link for link in reversed(self.without_vectors) if link not in self._users_without_vectors)
        yield from (self._location(number) for link in others for number in sorted(self.without_vectors[link]))

    def awaited_by_reader(self, link: bytes) -> list[Location]:
        """The statement before this message, which it may answer, and its own, as far as they have no vectors."""
        parent = self.messages[link].parent or b""
        last = self.without_vectors.get(parent, set()).intersection(self._statements.get(parent, ())[-1:])
        return list(map(self._location, [*last, *sorted(self.without_vectors.get(link, ()))]))

    def take_vectors(self, vectors: Iterable[Vector]) -> list[Vector]:
        """Returns those that it took: none of a statement that was forgotten since, or that a damaged model made."""
        by_number = ((self._number(vector.at), vector) for vector in vectors)
        awaited = [
            (number, vector) for number, vector in by_number if number in self.without_vectors.get(vector.at.link, ())
        ]
        if not awaited:
            return []
        rows = from_stored(b"".join(vector.data for _, vector in awaited)).reshape(len(awaited), -1)
        is_finite = np.isfinite(rows).all(axis=1)
        taken = dict(awaited[row] for row in np.flatnonzero(is_finite))
        if taken:
            self.index.vectors.put(list(taken), rows[is_finite])
        for number, vector in taken.items():
            link = vector.at.link
            self._by_text[self.messages[link].text] = link
            self.without_vectors[link].discard(number)
            if not self.without_vectors[link]:
                self._stop_awaiting_vectors(link)
        return list(taken.values())

    def vectors_of(self, text: str) -> Vectors:
        """The vectors of the statements of the message with this text. It may be asked from any thread."""
        numbers = self._statements.get(self._by_text.get(text, b""), range(0))
        rows = self.index.vectors.rows[numbers.start : numbers.stop].copy()
        filled = ((n, row) for n, row in zip(numbers, rows, strict=False) if row.any())
        return {plain(text, Span(self.index.starts[n], self.index.stops[n])): row for n, row in filled}

    def _stop_awaiting_vectors(self, link: bytes) -> None:
        self.without_vectors.pop(link, None)
        self._users_without_vectors.pop(link, None)

    def _link_of(self, statement: int) -> bytes:
        return self._links[self.index.entry_of[self.index.passage_of[statement]]]

    def _location(self, statement: int) -> Location:
        return Location(self._link_of(statement), self.index.starts[statement], self.index.stops[statement])

    def _number(self, location: Location) -> int:
        """The statement that lies just there, or else NONE."""
        number = self._first_from(location)
        return number if number != NONE and self._location(number) == location else NONE

    def _first_from(self, location: Location) -> int:
        numbers = self._statements.get(location.link, range(0))
        number = bisect_left(self.index.starts, location.start, numbers.start, numbers.stop)
        return number if number in numbers else NONE
