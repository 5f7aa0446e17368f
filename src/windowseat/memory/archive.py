"""Every message of one scope, linked by hash and cut into searchable passages."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from windowseat.conversation import Conversation, Message
from windowseat.conversation.order import chained
from windowseat.language import well_formed
from windowseat.recall.index import NONE, Floats, Index, Mask, Meaning
from windowseat.store import Said
from windowseat.wire.think import without_reasoning

# Stored vectors follow these cuts, so a change here must also change the embedders' stored names.
PASSAGE = re.compile(r".{1,700}\Z|.{200,700}(?:\n|[.!?。] )|.{200,700} |.{700}", re.DOTALL)
RECALLED = re.compile(r"<recalled>\n.*?\n</recalled>\n*", re.DOTALL)
OPENING = 3  # so many equal messages are one chat; fewer may be two chats that both open with "Hi"


def words_of(message: Message) -> str:
    """Neither reasoning nor our own recall, which a caller may send back to us."""
    text = without_reasoning(message.own_text) if message.role == "assistant" else message.own_text
    return well_formed(RECALLED.sub("", text)).replace("\0", "").strip()


class Archive:
    def __init__(self) -> None:
        self.messages: dict[bytes, Said] = {}
        self.index = Index()
        self.unembedded: dict[bytes, None] = {}  # an ordered set
        self._spans: dict[bytes, range] = {}
        self._passages: list[tuple[bytes, str]] = []
        self._chat_numbers: dict[str, int] = {}
        self._chats = array("i")  # for each passage; NONE once it is forgotten
        self._runs: dict[tuple[bytes, ...], Said] = {}

    def links_of(self, conversation: Conversation) -> list[bytes]:
        """A client that trims its own history is put back on the path where its first messages stand."""
        chain, messages = conversation.chain, conversation.messages
        skipped = 0 if messages[0].sources else 1
        opening = tuple(message.digest for message in messages[skipped : skipped + OPENING])
        first = self._runs.get(opening)
        if first is None or chain[skipped + OPENING - 1] in self.messages:
            return chain
        return chain[:skipped] + chained([first.link, *(message.digest for message in messages[skipped + 1 :])])

    def unseen(self, messages: Sequence[Message], links: Sequence[bytes], chat: str, now: float) -> Iterator[Said]:
        """Add each before taking the next, which builds on it."""
        for at, (message, link) in enumerate(zip(messages, links, strict=True)):
            if link not in self.messages:
                parent = self.messages[links[at - 1]] if at else None
                name = chat or (parent.chat if parent and at >= OPENING else link.hex()[:12])
                text = words_of(message) if message.sources or at else ""
                yield Said(link, links[at - 1] if at else None, message.digest, name, message.role, text, now)

    def add(self, said: Said) -> None:
        if said.link in self.messages:
            return
        self.messages[said.link] = said
        before = next((span[-1] for older in islice(self.path(said), 1, 3) if (span := self._spans[older.link])), NONE)
        start = len(self.index)
        for text in PASSAGE.findall(said.text):
            self.index.add(text, before)
            self._passages.append((said.link, text.strip()))
            self._chats.append(self._chat_numbers.setdefault(said.chat, len(self._chat_numbers)))
            before = len(self.index) - 1
        self._spans[said.link] = range(start, len(self.index))
        if said.text:
            self.unembedded[said.link] = None
        if len(run := list(islice(self.path(said), OPENING))[::-1]) == OPENING:
            self._runs[tuple(member.digest for member in run)] = run[0]

    def path(self, said: Said | None) -> Iterator[Said]:
        """The message, and then all that came before it."""
        while said:
            yield said
            said = self.messages.get(said.parent or b"")

    def blank(self, links: Iterable[bytes]) -> None:
        for link in links:
            self.messages[link] = replace(self.messages[link], text="")
            self.unembedded.pop(link, None)
            for place in self._spans[link]:
                self._passages[place], self._chats[place] = (link, ""), NONE

    def passages_of(self, link: bytes) -> list[str]:
        return [self._passages[place][1] for place in self._spans[link]]

    def set_vectors(self, link: bytes, vectors: Floats) -> bool:
        """False if the message has gone in the meantime."""
        if link not in self.unembedded:
            return False
        del self.unembedded[link]
        self.index.set_vectors(self._spans[link], vectors)
        return True

    def search(
        self, query: str, meaning: Meaning | None, limit: int, allowed: Mask
    ) -> list[tuple[Said, int, str, float]]:
        hits = self.index.search(query, meaning, allowed & (np.array(self._chats) != NONE), limit)
        return [(self.messages[self._passages[at][0]], at, self._passages[at][1], score) for at, score in hits]

    def within(self, shown: Iterable[bytes], hidden: Iterable[bytes], beside: str | None) -> Mask:
        """Marks the passages of `shown`, and those of every chat but `beside`. With None, of no other chat."""
        allowed: Mask = np.array(self._chats) != self._chat_numbers.get(beside or "", NONE)
        allowed &= beside is not None
        for links, value in ((shown, True), (hidden, False)):
            allowed[[place for link in links for place in self._spans[link]]] = value
        return allowed
