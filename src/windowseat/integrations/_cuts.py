"""Notices from a reply's own count that the server has cut its prompt.

Our estimate runs high, so a lower count proves nothing. But a prompt has at least one token for each word, and at
least as many as the server counted for an earlier prompt that it begins with. A count below that is a cut.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import accumulate
from threading import Lock

from cachetools import LRUCache

from windowseat.conversation import Json, Message, compact
from windowseat.errors import ContextOverflow, UpstreamError
from windowseat.fitting.budget import LEAST_WINDOW
from windowseat.wire.messages import read_message

# No common vocabulary has a token that spans two of these.
PIECE = re.compile(r"[^\W\d_]{1,16}|\d{1,3}|(?<=\w)[.,:;!?](?=\s)")
TOLERANCE = 0.95
PROMPTS_HELD = 1024


@dataclass(frozen=True)
class Sent:
    """A prompt that went to the model, with our own count of it and the room that is left for the reply."""

    messages: Sequence[Json]
    tools: Sequence[Json]
    tokens: int
    reply_room: int


class CutDetector:
    """Remembers the server's counts of recent prompts, by their hashes."""

    def __init__(self, window: int) -> None:
        self._window = window
        self._lock = Lock()
        self._counts: LRUCache[bytes, int] = LRUCache(PROMPTS_HELD)

    def check(self, sent: Sent, model: str | None, counted: int) -> None:
        if not counted:
            return
        messages = [read_message(message, at) for at, message in enumerate(sent.messages)]
        head = compact([model, sent.tools]).encode(errors="replace")
        _, *links = accumulate((m.digest for m in messages), lambda a, b: sha256(a + b).digest(), initial=head)
        with self._lock:
            least = self._least(messages, links)
            if sent.tokens > LEAST_WINDOW and counted < least * TOLERANCE:
                raise UpstreamError(
                    f"The server read only {counted} tokens of a prompt that has at least {least}, so it cut the "
                    f"prompt: its window is smaller than {self._window}. Raise the server's window (start Ollama with "
                    f"OLLAMA_CONTEXT_LENGTH={self._window}), or lower this adapter's `window` to match it.",
                    ContextOverflow.status,
                    ContextOverflow.code,
                )
            if counted <= sent.tokens:  # more than that is a provider's own tools, or other text that we never saw
                self._counts[links[-1]] = counted

    def _least(self, messages: list[Message], links: list[bytes]) -> int:
        """A count from the middle of a finished turn is passed over, since that turn's reasoning has left since."""
        latest = max((at for at, message in enumerate(messages) if message.role == "user"), default=0)
        least = 0
        for at, (message, link) in enumerate(zip(messages, links, strict=True)):
            least += len(PIECE.findall(message.text))
            if message.role == "user" or at > latest:
                least = max(least, self._counts.get(link, 0))
        return least
