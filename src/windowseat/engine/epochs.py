"""Finds the epoch that a request continues. Clients send no id, so the history's hashes stand in for one."""

from cachetools import LRUCache

from windowseat.conversation import Conversation
from windowseat.fitting import Epoch
from windowseat.store import Scope

HELD = 2048


class Epochs:
    def __init__(self) -> None:
        self._epochs: LRUCache[tuple[str, str, str, bytes], Epoch] = LRUCache(HELD)

    def find(self, scope: Scope, model: str, conversation: Conversation) -> Epoch | None:
        """The same history again may be a new chat with the same opening, so only shorter ones count."""
        keys = ((scope.user, scope.agent, model, link) for link in reversed(conversation.chain[:-1]))
        return next((self._epochs[key] for key in keys if key in self._epochs), None)

    def keep(self, scope: Scope, model: str, link: bytes, epoch: Epoch) -> None:
        """`link` is the hash of the history that the epoch was planned on."""
        self._epochs[scope.user, scope.agent, model, link] = epoch
