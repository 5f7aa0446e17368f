"""The tree of a scope's messages, and where a request's history lies in it.

A history is usually a path from a root. One that was trimmed, or edited in the middle, rejoins the
path where it overlaps it, so the messages that follow are not stored again. A branch is *abandoned* once its chat
has gone on without it: a reply that was regenerated, or a message that was edited away.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from windowseat.conversation import Conversation
from windowseat.conversation.order import linked
from windowseat.store import StoredMessage

ONE_CHAT = 3  # so many equal messages are one chat; fewer may be two chats that both open with "Hi"
TRIED = 8  # places that hold the same two messages
TELLING = 80  # characters
EXCHANGE = 2  # messages; if no more are missing from the middle, the user deleted or edited them
LONGEST_UNNAMED = 8  # messages. Without the chat's name, a longer branch may be another chat that began alike.


class MessageTree:
    """Messages by their links, each after its parent."""

    def __init__(self) -> None:
        self.messages: dict[bytes, StoredMessage] = {}
        self.children: dict[bytes, list[bytes]] = {}
        self.abandoned: set[bytes] = set()
        self._with_siblings: set[bytes] = set()
        self._pairs: defaultdict[bytes, list[bytes]] = defaultdict(list)  # two digests, and the links of the first
        self._replies: dict[bytes, bytes] = {}  # by digest, those too long to be said twice. Greetings are none.

    def join(self, message: StoredMessage) -> None:
        self.messages[message.link] = message
        if parent := self.messages.get(message.parent or b""):
            self._pairs[parent.digest + message.digest].append(parent.link)
            if message.role == "assistant" and parent.parent and len(message.text) >= TELLING:
                self._replies[message.digest] = message.link
            siblings = self.children.setdefault(parent.link, [])
            siblings.append(message.link)
            if len(siblings) > 1:
                self._with_siblings.update(siblings[-2:])

    def path(self, message: StoredMessage | None) -> Iterator[StoredMessage]:
        """The message, and then all that came before it."""
        while message:
            yield message
            message = self.messages.get(message.parent or b"")

    def is_at_least(self, length: int, message: StoredMessage | None) -> bool:
        """Whether the chat that ends with this message has so many."""
        return any(islice(self.path(message), length - 1, None))

    def links_of(self, conversation: Conversation) -> list[bytes]:
        """Each message's link: its own hash, or that of the stored message which it rejoins."""
        chain = conversation.chain
        if len(chain) > ONE_CHAT + EXCHANGE and chain[-EXCHANGE - 1] in self.messages:  # too few are new to rejoin
            return chain
        links = list(takewhile(self.messages.__contains__, chain))
        digests = [message.digest for message in conversation.messages]
        taken = set(links)
        for at in range(len(links), len(digests)):
            link = linked(links[-1], digests[at]) if at else digests[0]
            if link not in self.messages:
                is_all_that_is_left = at == 1 and conversation.first_sent == 1 and len(digests) == ONE_CHAT
                lone = self._replies.get(digests[at]) if is_all_that_is_left else None
                link = self._rejoined(digests, at, taken) or lone or link
            links.append(link)
            taken.add(link)
        return links

    def with_trimmed(self, conversation: Conversation, links: list[bytes]) -> list[bytes]:
        """The conversation's links, and between them those that the client left out."""
        if links[-1] == conversation.chain[-1]:  # it rejoined nothing
            return links
        whole: list[bytes] = []
        sent = set(links)
        for at, link in enumerate(links):
            if (message := self.messages.get(link)) and message.parent and message.parent not in sent:
                before = (older.link for older in islice(self.path(message), 1, None))
                missing = list(takewhile(lambda older: older not in sent, before))
                if at == conversation.first_sent or len(missing) > EXCHANGE:
                    whole += reversed(missing)
                sent.update(missing)
            whole.append(link)
        return whole

    def left_behind(self, path: Sequence[bytes], is_named: bool) -> Iterator[bytes]:
        """`path` is the whole chat, up to its newest reply. That reply may yet be swapped for one of its rivals."""
        forks = self._with_siblings.intersection(path[:-1]) if self._with_siblings else ()
        on_path = set(path) if forks else set()
        for chosen in map(self.messages.__getitem__, forks):
            for sibling in self.children[chosen.parent or b""]:
                branch = list(islice(self._branch(sibling, on_path), None if is_named else LONGEST_UNNAMED + 1))
                is_same_chat = all(self.messages[link].chat == chosen.chat for link in branch)
                if is_same_chat and (is_named or len(branch) <= LONGEST_UNNAMED):
                    yield from branch

    def _branch(self, root: bytes, on_path: set[bytes]) -> Iterator[bytes]:
        waiting = [root]
        while waiting:
            link = waiting.pop()
            if link not in on_path:
                yield link
                waiting += self.children.get(link, ())

    def _rejoined(self, digests: Sequence[bytes], at: int, taken: set[bytes]) -> bytes | None:
        """The stored message from which the most of `digests[at:]` follow. Of equals, the latest."""
        needed = min(ONE_CHAT, len(digests) - at - 1)  # the last message is usually new
        starts = self._pairs.get(b"".join(digests[at : at + 2]), [])[-TRIED:] if needed >= EXCHANGE else []
        overlaps = {start: self._overlap(start, digests, at) for start in reversed(starts) if start not in taken}
        return max((start for start in overlaps if overlaps[start] >= needed), key=overlaps.__getitem__, default=None)

    def _overlap(self, link: bytes, digests: Sequence[bytes], at: int) -> int:
        for end in range(at + 1, len(digests)):
            if (link := linked(link, digests[end])) not in self.messages:
                return end - at
        return len(digests) - at
