"""One scope's latest epochs. They are stored, so that any replica holds the same prefix, also after a restart.

Clients send no id, so an epoch is found by the hash of the history that it was planned on.
"""

import json
from dataclasses import fields, replace
from functools import cache
from threading import Lock
from typing import Any

from cachetools import FIFOCache
from pydantic import TypeAdapter

from windowseat.conversation import Conversation
from windowseat.fitting import Epoch
from windowseat.store import ScopeTransaction

HELD, STORED = 128, 32

Key = tuple[str, bytes]  # the model, and the history's hash


class Epochs:
    """Found and kept by requests, and loaded and saved by the scope's jobs."""

    def __init__(self) -> None:
        self._held: FIFOCache[Key, Epoch] = FIFOCache(HELD)
        self._unsaved: FIFOCache[Key, Epoch] = FIFOCache(STORED)
        self._last_row = 0
        self._lock = Lock()

    def find(self, model: str, conversation: Conversation) -> Epoch | None:
        """The same history again may be a new chat with the same opening, so only shorter ones count."""
        with self._lock:
            known = {link: epoch for (its_model, link), epoch in self._held.items() if its_model == model}
        return next((known[link] for link in reversed(conversation.chain[:-1]) if link in known), None)

    def keep(self, model: str, link: bytes, epoch: Epoch, may_store: bool) -> None:
        with self._lock:
            self._held[model, link] = epoch
            if may_store:
                self._unsaved[model, link] = epoch

    def load(self, rows: ScopeTransaction, revision: object) -> None:
        """A correction deletes the stored ones, so those that are there belong to the current revision."""
        for row, model, link, text in rows.epochs(after=self._last_row, most=STORED):
            self._last_row = row
            try:
                epoch = _reader().validate_python(json.loads(text))
            except ValueError:
                continue  # another version wrote it
            self.keep(model, link, replace(epoch, revision=revision), may_store=False)

    def save(self, rows: ScopeTransaction, revision: object) -> int:
        """Returns what to pass to `saved` once the transaction has held."""
        with self._lock:
            due, self._unsaved = self._unsaved, FIFOCache(STORED)
        current = ((key, epoch) for key, epoch in due.items() if epoch.revision == revision)
        return max(
            (rows.put_epoch(*key, json.dumps(epoch, default=_fields), STORED) for key, epoch in current), default=0
        )

    def saved(self, row: int) -> None:
        self._last_row = max(self._last_row, row)


@cache
def _reader() -> TypeAdapter[Epoch]:
    return TypeAdapter(Epoch)


def _fields(value: Any) -> object:
    return {field.name: getattr(value, field.name) for field in fields(value)}
