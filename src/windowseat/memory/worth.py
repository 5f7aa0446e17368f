"""How likely each passage is to tell of the user's life. Each search needs that, so it is kept up to date."""

import numpy as np

from windowseat.memory.archive import Archive
from windowseat.memory.log import Log
from windowseat.recall.index import NONE
from windowseat.statements.networks import Floats


class PassageWorth:
    """The worth of each passage's best item. It follows one log and its copies."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._worth = np.zeros(0, np.float32)
        self._seen = 0  # of the log's journal

    def of(self, log: Log) -> Floats:
        archive = self._archive
        self._worth = np.pad(self._worth, (0, len(archive.index.entry_of) - len(self._worth)))
        changed = {item.message for item in log.journal[self._seen :] if item.message}
        self._seen = len(log.journal)
        for link in filter(archive.messages.__contains__, changed):
            self._worth[archive.passages_of(link)] = 0
            for item in log.of_message(link):
                passage = archive.passage_at(item.location) if item.location else NONE
                if item.kind != "statement" and passage != NONE:
                    self._worth[passage] = max(self._worth[passage], item.worth)
        return self._worth
