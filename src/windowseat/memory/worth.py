"""How likely each passage is to tell of the user's life. Each search needs that, so it is kept up to date."""

import numpy as np

from windowseat.memory.archive import Archive
from windowseat.memory.log import Log
from windowseat.recall.index import NONE
from windowseat.statements.networks import Floats
from windowseat.store import Item


class PassageWorth:
    """Follows a log, and works only on the messages whose items have changed."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._redacted = archive, archive.tombstones
        self._items: dict[str, Item] = {}
        self._worth = np.zeros(0, np.float32)

    def of(self, log: Log) -> Floats:
        archive, seen = self._archive, self._items
        if archive.tombstones is not self._redacted:  # a redacted message has new passages
            self._redacted, seen = archive.tombstones, {}
        self._worth = np.pad(self._worth, (0, len(archive.index.message_of) - len(self._worth)))
        changed = {item.message for id, item in log.items.items() if seen.get(id) is not item}
        changed.update(seen[id].message for id in seen.keys() - log.items.keys())
        for link in (link for link in changed if link and link in archive.messages):
            self._worth[archive.passages_of(link)] = 0
            for item in log.of_message(link):
                if item.kind != "statement" and item.location and (at := archive.passage_at(item.location)) != NONE:
                    self._worth[at] = max(self._worth[at], item.worth)
        self._items = dict(log.items)
        return self._worth
