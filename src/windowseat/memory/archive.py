"""Every message of one scope, cut into searchable passages."""

import re
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np

from windowseat.conversation import Message
from windowseat.fitting.memories import RECALL_LEAD
from windowseat.language import terms, well_formed
from windowseat.memory.claims import gist, states
from windowseat.memory.tree import OPENING, MessageTree
from windowseat.recall.index import NONE, Floats, Index, Mask, Meaning
from windowseat.recall.postings import is_current, pack
from windowseat.store import StoredMessage
from windowseat.wire.think import without_reasoning

# Stored keywords and vectors follow these cuts, so a change here needs a migration that drops them.
PASSAGE = re.compile(r".{1,700}\Z|.{200,700}(?:\n|[.!?。] )|.{200,700} |.{700}", re.DOTALL)
SEARCHED = 500_000  # characters of each message
MESSAGE_BYTES, PASSAGE_BYTES = 900, 1800

Place = tuple[bytes, int]  # a message's link, and a passage's number in it

RECALLED = re.compile(rf"<recalled>\n.*?\n</recalled>\n*(?:{RECALL_LEAD}\n)?", re.DOTALL)


def words_of(message: Message) -> str:
    """Neither reasoning nor our own recall, which a caller may send back to us."""
    text = without_reasoning(message.own_text) if message.role == "assistant" else message.own_text
    return storable(RECALLED.sub("", text))


def storable(text: str) -> str:
    return well_formed(text).replace("\0", "").strip()


class Archive(MessageTree):
    def __init__(self) -> None:
        super().__init__()
        self.index = Index()
        self.size = 0  # about bytes
        self.unembedded: dict[Place, None] = {}  # an ordered set
        self.forgotten: frozenset[bytes] = frozenset()  # marks: a digest for all copies of a message, a link for one
        self.blanked: set[bytes] = set()  # the links that they reach
        self._spans: dict[bytes, range] = {}
        self._roots: dict[bytes, bytes] = {}
        self._chat_numbers: dict[tuple[str, bytes], int] = {}
        self._owners: list[bytes] = []  # for each passage
        self._chats = array("i")  # for each passage; NONE once it is forgotten

    def unseen(
        self, messages: Sequence[Message], links: Sequence[bytes], chat: str, times: Iterable[float]
    ) -> Iterator[StoredMessage]:
        """Add each before taking the next, which builds on it."""
        for at, (message, link, time) in enumerate(zip(messages, links, times, strict=False)):
            if link not in self.messages:
                parent = self.messages[links[at - 1]] if at else None
                goes_on = message.role != "user" or any(islice(self.path(parent), OPENING - 1, OPENING))
                name = chat or (parent.chat if parent and goes_on else link.hex()[:12])
                text = words_of(message) if message.sources or at else ""
                yield StoredMessage(link, links[at - 1] if at else None, message.digest, name, message.role, text, time)

    def add(self, said: StoredMessage, keywords: bytes = b"") -> bytes:
        """Returns the message's packed keywords: those given, if they can still be used."""
        if self._goes(said, self.forgotten, self.blanked):
            said, keywords = replace(said, text=""), b""
            self.blanked.add(said.link)
        if not is_current(keywords):
            keywords = pack(PASSAGE.findall(said.text[:SEARCHED]))
        parent = self.join(said)
        before = parent and (self._spans[parent.link] or self._spans.get(parent.parent or b""))
        span = self._spans[said.link] = self.index.add(keywords, before[-1] if before else NONE)
        root = self._roots[said.link] = self._roots[parent.link] if parent else said.link
        self._owners += [said.link] * len(span)
        self._chats.fromlist([self._chat_numbers.setdefault((said.chat, root), len(self._chat_numbers))] * len(span))
        self.unembedded |= {(said.link, number): None for number in range(len(span))}
        self.size += MESSAGE_BYTES + len(said.text) + PASSAGE_BYTES * len(span)
        return keywords

    def stating(self, text: str) -> set[bytes]:
        """The digests of the messages that say what this fact or pin says."""
        likely = {self._owners[place] for place in self.index.holding(terms(gist(text)))}
        suspects = (said for link, said in self.messages.items() if link in likely or text in said.text)
        return {said.digest for said in suspects if states(said.text, text)}

    def reach(self, marks: Collection[bytes]) -> set[bytes]:
        """The links of all that goes when these are forgotten."""
        links: set[bytes] = set()
        for link, said in self.messages.items() if marks else ():
            if self._goes(said, marks, links):
                links.add(link)
        return links

    def forget(self, marks: Iterable[bytes]) -> None:
        self.forgotten = self.forgotten.union(marks)
        for link in self.reach(self.forgotten) - self.blanked:
            self.blanked.add(link)
            self.messages[link] = replace(self.messages[link], text="")
            for number, place in enumerate(self._spans[link]):
                self.unembedded.pop((link, number), None)
                self._chats[place] = NONE

    @staticmethod
    def _goes(said: StoredMessage, marks: Collection[bytes], gone: Collection[bytes]) -> bool:
        """Replies and tool results tend to repeat what they answer, so the rest of the turn goes too."""
        return said.digest in marks or said.link in marks or (said.role != "user" and said.parent in gone)

    def passages_of(self, link: bytes) -> list[str]:
        return [passage.strip() for passage in PASSAGE.findall(self.messages[link].text[:SEARCHED])]

    def set_vectors(self, places: Sequence[Place], vectors: Floats) -> None:
        self.index.set_vectors([self._spans[link][number] for link, number in places], vectors)
        for place in places:
            del self.unembedded[place]

    def search(
        self, query: str, meaning: Meaning | None, limit: int, allowed: Mask
    ) -> Iterator[tuple[StoredMessage, int, str, float]]:
        passages_of = cache(self.passages_of)
        for place, score in self.index.search(query, meaning, allowed & (np.array(self._chats) != NONE), limit):
            link = self._owners[place]
            yield self.messages[link], place, passages_of(link)[place - self._spans[link].start], score

    def within(
        self, shown: Iterable[bytes], hidden: Iterable[bytes], beside: StoredMessage | None, elsewhere: bool
    ) -> Mask:
        """Marks the passages of `shown` and, if asked, those of every chat but the one of `beside`."""
        own = self._chat_numbers[beside.chat, self._roots[beside.link]] if beside else NONE
        allowed: Mask = (np.array(self._chats) != own) & elsewhere
        for links, value in ((hidden, False), (shown, True)):
            allowed[[place for link in links for place in self._spans[link]]] = value
        return allowed
