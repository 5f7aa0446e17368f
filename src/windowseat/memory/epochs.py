"""One scope's latest epochs. They are stored, so that any replica holds the same prefix, also after a restart.

Clients send no id, so an epoch is found by the hash of the history that it was planned on. What an epoch is,
memory does not know.
"""

from collections.abc import Callable
from threading import Lock
from typing import Any, NamedTuple

from cachetools import FIFOCache

from windowseat.conversation import Conversation
from windowseat.store import ScopeTransaction

HELD = 128
STORED = 32

Key = tuple[str, bytes]  # the model, and the history's hash


class Held(NamedTuple):
    """An epoch, or the text of one that was loaded."""

    epoch: object
    revision: object


class Epochs:
    """Found and kept by requests, and loaded and saved by the scope's jobs."""

    def __init__(self) -> None:
        self._held: FIFOCache[Key, Held] = FIFOCache(HELD)
        self._unsaved: FIFOCache[Key, tuple[object, Callable[[], str]]] = FIFOCache(STORED)
        self._latest: FIFOCache[str, Held] = FIFOCache(HELD)  # by model
        self.motions: FIFOCache[str, Any] = FIFOCache(STORED)  # how each of the latest system prompts changes
        self._last_row = 0
        self._lock = Lock()

    def find(self, model: str, conversation: Conversation) -> Held | None:
        """The epoch of the longest shorter history that this one continues. An equal one may be a new chat."""
        with self._lock:
            known = {link: held for (its_model, link), held in self._held.items() if its_model == model}
        return next((known[link] for link in reversed(conversation.chain[:-1]) if link in known), None)

    def latest(self, model: str) -> Held | None:
        """Of any chat."""
        with self._lock:
            return self._latest.get(model)

    def keep(self, model: str, link: bytes, held: Held, as_text: Callable[[], str] | None = None) -> None:
        """It is stored if `as_text` gives any text."""
        with self._lock:
            self._held[model, link] = self._latest[model] = held
            if as_text:
                self._unsaved[model, link] = held.revision, as_text

    def load(self, rows: ScopeTransaction, revision: object) -> None:
        """A correction deletes the stored ones, so those that are there belong to the current revision."""
        for row, model, link, text in rows.epochs(after=self._last_row, most=STORED):
            self._last_row = row
            self.keep(model, link, Held(text, revision))

    def save(self, rows: ScopeTransaction, revision: object) -> int:
        """Returns what to pass to `saved` once the transaction has held."""
        with self._lock:
            due = self._unsaved
            self._unsaved = FIFOCache(STORED)
        texts = ((key, as_text()) for key, (its_revision, as_text) in due.items() if its_revision == revision)
        return max((rows.put_epoch(*key, text, STORED) for key, text in texts if text), default=0)

    def saved(self, row: int) -> None:
        self._last_row = max(self._last_row, row)
