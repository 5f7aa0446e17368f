"""Every message of one scope, and the index of its statements."""

from array import array
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile

import numpy as np

from windowseat.conversation import Message
from windowseat.language.patterns import opens_role_play
from windowseat.memory.tombstones import Tombstones
from windowseat.memory.tree import OPENING, MessageTree
from windowseat.recall.index import NONE, Index
from windowseat.recall.vectors import Mask, Meaning
from windowseat.statements import Vectors, spoken_text
from windowseat.statements.networks import Floats
from windowseat.statements.packed import is_current, pack, unpack
from windowseat.statements.split import storable
from windowseat.store import Location, StoredMessage

MESSAGE_BYTES, STATEMENT_BYTES = 900, 1800
LONGEST_NAME = 64


class Archive(MessageTree):
    """What is forgotten is redacted as it comes in, so no text here needs filtering."""

    def __init__(self) -> None:
        super().__init__()
        self.index, self.tombstones = Index(), Tombstones()
        self.size = 0  # about bytes
        self.redacted: set[bytes] = set()  # the links that the tombstones reach
        self.unread: dict[bytes, set[int]] = {}  # each message's statements that await their vectors
        self._unread_of_user: dict[bytes, None] = {}  # an ordered set
        self._blanked: set[bytes] = set()
        self._read: dict[str, bytes] = {}  # by its text, a message that has all its vectors
        self._statements: dict[bytes, range] = {}
        self._entries: dict[bytes, int] = {}  # a message's entry in the index. A redaction gives it a new one.
        self._links: list[bytes] = []  # for each entry
        self._chats = array("i")  # for each entry; NONE once there is a newer one
        self._role_play: dict[bytes, bool] = {}  # for the messages that it was asked of, and those before them
        self._roots: dict[bytes, bytes] = {}
        self._chat_numbers: dict[tuple[str, bytes], int] = {}

    def unseen(
        self, messages: Sequence[Message], links: Sequence[bytes], chat: str, times: Iterable[float], whose: str = ""
    ) -> Iterator[StoredMessage]:
        """Add each before taking the next, which builds on it. `whose` begins the name of a character's chat."""
        known = len(list(takewhile(self.messages.__contains__, links)))
        for at, (message, link, time) in islice(enumerate(zip(messages, links, times, strict=False)), known, None):
            if link not in self.messages:
                parent = self.messages[links[at - 1]] if at else None
                goes_on = message.role != "user" or any(islice(self.path(parent), OPENING - 1, OPENING))
                inherited = parent.chat if parent and goes_on and parent.chat.startswith(whose) else ""
                its_chat = chat or inherited or whose + link.hex()[:12]
                text = spoken_text(message) if message.sources or at else ""
                name = storable(str(message.extra.get("name") or ""))[:LONGEST_NAME] if message.role != "tool" else ""
                before = parent.link if parent else None
                yield StoredMessage(link, before, message.digest, its_chat, message.role, text, time, name)

    def add(self, message: StoredMessage, packed: bytes = b"") -> bytes:
        """Returns the message's packed statements: those given, if they can still be used."""
        if self.tombstones and (text := self._text_under(self.tombstones, message, self._blanked)) is not None:
            self.redacted.add(message.link)
            message, packed = replace(message, text=text), packed if text == message.text else b""
        parent = self.join(message)
        self._roots[message.link] = self._roots[parent.link] if parent else message.link
        return self._enter(message, packed)

    def changed_by(self, tombstones: Tombstones) -> list[StoredMessage]:
        """The messages from which these take something, as they would be left."""
        blanked: set[bytes] = set()
        texts = ((message, self._text_under(tombstones, message, blanked)) for message in self.messages.values())
        return [replace(message, text=text) for message, text in texts if text not in (None, message.text)]

    def forget(self, tombstones: Tombstones) -> dict[bytes, bytes]:
        """Returns the packed statements of each message that changed."""
        self.tombstones |= tombstones
        changed = {}
        for link, message in self.messages.items() if tombstones else ():
            if (text := self._text_under(self.tombstones, message, self._blanked)) is not None:
                self.redacted.add(link)
                if text != message.text:
                    self._chats[self._entries[link]] = NONE
                    self._read.pop(message.text, None)
                    self._mark_read(link)
                    self.messages[link] = message = replace(message, text=text)
                    changed[link] = self._enter(message, b"")
        return changed

    @staticmethod
    def _text_under(tombstones: Tombstones, message: StoredMessage, blanked: set[bytes]) -> str | None:
        """None if they do not touch it. A whole message takes the rest of its turn along, which answers it."""
        if tombstones.covers(message.link, message.digest) or (message.role != "user" and message.parent in blanked):
            blanked.add(message.link)
            return ""
        is_touched = tombstones.touches(message.link, message.digest)
        return tombstones.apply(message.link, message.digest, message.text) if is_touched else None

    def _enter(self, message: StoredMessage, packed: bytes) -> bytes:
        link, by_user = message.link, message.role == "user"
        packed = packed if is_current(packed) else pack(message.text, message.role)
        earlier = (self._statements[older.link] for older in islice(self.path(message), 1, 3))
        before = next((self.index.passage_of[numbers[-1]] for numbers in earlier if numbers), NONE)
        self._entries[link] = len(self._links)
        numbers = self._statements[link] = self.index.add(unpack(packed), len(self._links), by_user, before)
        self._links.append(link)
        self._chats.append(self._chat_numbers.setdefault((message.chat, self._roots[link]), len(self._chat_numbers)))
        if numbers:
            self.unread[link] = set(numbers)
            self._unread_of_user |= {link: None} if by_user else {}
        self.size += MESSAGE_BYTES + len(message.text) + STATEMENT_BYTES * len(numbers)
        return packed

    def order_of(self, link: bytes | None) -> int:
        return self._entries.get(link or b"", NONE)

    def was_sent_by_another(self, message: StoredMessage) -> bool:
        """In a group, two people may send the very same words."""
        copies = (other for other in self.messages.values() if other.digest == message.digest)
        return bool(message.name) and any(other.name not in ("", message.name) for other in copies)

    def is_role_play(self, message: StoredMessage) -> bool:
        """Once the user has proposed it, the rest of the chat is not about them."""
        unknown = list(takewhile(lambda older: older.link not in self._role_play, self.path(message)))
        for older in reversed(unknown):
            goes_on = self._role_play.get(older.parent or b"", False)
            self._role_play[older.link] = goes_on or bool(older.role == "user" and opens_role_play(older.text[:2000]))
        return self._role_play[message.link]

    def text_at(self, location: Location) -> str:
        return " ".join(self.messages[location.link].text[location.start : location.stop].split())

    def statements_of(self, link: bytes) -> list[Location]:
        return list(map(self._location, self._statements[link]))

    def passages_of(self, link: bytes) -> list[int]:
        """For each of a message's statements, the number of its passage."""
        return [self.index.passage_of[number] for number in self._statements[link]]

    def holding(self, words: Collection[str]) -> list[Location]:
        """The statements that hold any of these keywords."""
        (numbers,) = self.index.postings.of([words])
        current = (n for n in np.unique(numbers).tolist() if n in self._statements[self._link_of(n)])
        return list(map(self._location, current))

    def search(self, query: str, meaning: Meaning | None, allowed: Mask) -> Iterator[tuple[list[Location], int, float]]:
        """The best passages first, each as its statements, its number and its score."""
        for passage, score in self.index.search(query, meaning, allowed):
            yield list(map(self._location, self.index.statements_of(passage))), passage, score

    def latest_chat(self, allowed: Mask, beside: StoredMessage) -> list[tuple[list[Location], int, float]]:
        """As `search` gives them: how each message of the last other chat begins, the user's and the earliest first."""
        passages, chats = np.flatnonzero(allowed), np.array(self._chats)[np.array(self.index.message_of)]
        if not len(others := passages[chats[passages] != self._chats[self._entries[beside.link]]]):
            return []
        path = list(self.path(self.messages[self._links[self.index.message_of[others[-1]]]]))[::-1]
        firsts = [(m, self.passages_of(m.link)[0]) for m in path if self._statements[m.link] and m.role != "tool"]
        firsts = sorted(
            ((m, passage) for m, passage in firsts if allowed[passage]), key=lambda first: first[0].role != "user"
        )
        return [
            (list(map(self._location, self.index.statements_of(p))), p, 0.5 / (1 + rank))
            for rank, (_, p) in enumerate(firsts)
        ]

    def within(
        self, shown: Iterable[bytes], hidden: Iterable[bytes], beside: StoredMessage | None, elsewhere: bool
    ) -> Mask:
        """Marks the passages of `shown` and, if asked, those of every chat but the one of `beside`."""
        own = self._chat_numbers[beside.chat, self._roots[beside.link]] if beside else NONE
        chats = np.array(self._chats)
        allowed: Mask = (chats != own) & (chats != NONE) & elsewhere
        for links, value in ((filter(self._entries.__contains__, hidden), False), (shown, True)):
            allowed[list(map(self._entries.__getitem__, links))] = value
        return allowed.take(np.array(self.index.message_of))

    def awaiting_vectors(self) -> Iterator[Location]:
        """The user's statements first, and of those the newest."""
        others = (link for link in reversed(self.unread) if link not in self._unread_of_user)
        for links in (reversed(self._unread_of_user), others):
            yield from (self._location(number) for link in links for number in sorted(self.unread[link]))

    def awaits(self, location: Location) -> bool:
        return self._number(location) in self.unread.get(location.link, ())

    def set_vectors(self, locations: Sequence[Location], vectors: Floats) -> list[bytes]:
        """Each must be awaited. Returns the links of the messages that have all theirs now."""
        numbers = list(map(self._number, locations))
        self.index.vectors.put(numbers, vectors)
        for location, number in zip(locations, numbers, strict=True):
            self.unread[location.link].discard(number)
        finished = [link for link in dict.fromkeys(location.link for location in locations) if not self.unread[link]]
        for link in finished:
            self._mark_read(link)
            self._read[self.messages[link].text] = link
        return finished

    def vectors_of(self, text: str) -> Vectors:
        """For the message that says this. It may be asked from any thread."""
        numbers = self._statements.get(self._read.get(text, b""), range(0))
        rows = self.index.vectors.rows[numbers.start : numbers.stop].copy()
        spans = zip(numbers, rows, strict=False)
        return {" ".join(text[self.index.starts[n] : self.index.stops[n]].split()): row for n, row in spans}

    def _mark_read(self, link: bytes) -> None:
        self.unread.pop(link, None)
        self._unread_of_user.pop(link, None)

    def _link_of(self, statement: int) -> bytes:
        return self._links[self.index.message_of[self.index.passage_of[statement]]]

    def _location(self, statement: int) -> Location:
        return Location(self._link_of(statement), self.index.starts[statement], self.index.stops[statement])

    def _number(self, location: Location) -> int:
        numbers = self._statements.get(location.link, range(0))
        number = bisect_left(self.index.starts, location.start, numbers.start, numbers.stop)
        return number if number in numbers and self._location(number) == location else NONE
