"""Finds the epoch that a request continues. Clients send no id, so the history's hashes stand in for one."""

from cachetools import LRUCache

from windowseat.conversation import Conversation
from windowseat.fitting import Epoch

HELD = 2048


class Epochs:
    def __init__(self) -> None:
        self._epochs: LRUCache[tuple[str, str, bytes], Epoch] = LRUCache(HELD)

    def find(self, scope: str, model: str, conversation: Conversation) -> Epoch | None:
        keys = ((scope, model, link) for link in reversed(conversation.chain))
        return next((self._epochs[key] for key in keys if key in self._epochs), None)

    def keep(self, scope: str, model: str, link: bytes, epoch: Epoch) -> None:
        """`link` is the hash of the history that the epoch was planned on."""
        self._epochs[scope, model, link] = epoch
