"""One import of a file, for the command line and for the inspector."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from windowseat.errors import InvalidRequest
from windowseat.imports import Chat, Export, Fault, read_file
from windowseat.memory.scope import ScopeMemory

BATCH = 1000  # messages a transaction, so that a running proxy gets its turn at the store
FAULTS_SHOWN = 50
FORMATS = "an export of ChatGPT, Claude, Open WebUI, SillyTavern or Windowseat, a ShareGPT file, or a list of messages"

Entry = Chat | Export | Fault


class Import:
    """Stores what a file holds, in batches, and counts it."""

    def __init__(
        self, name: str, memory_of: Callable[[str, str], ScopeMemory], check_agent: Callable[[str], None]
    ) -> None:
        """`memory_of` gets the user and the agent that the file names. `check_agent` may refuse a part of an export."""
        self.tally: Counter[str] = Counter(chats=0, new=0, pins=0, facts=0, faults=0)
        self.messages_read = 0  # new or not
        self._name, self._memory_of, self._check_agent = name, memory_of, check_agent

    async def run(self, file: BinaryIO) -> AsyncIterator[list[str]]:
        """Gives, after each batch, what was wrong in it."""
        entries = read_file(file, self._name)
        while batch := await asyncio.to_thread(_next_batch, entries):
            faults = [entry for entry in batch if isinstance(entry, Fault)]
            if chats := [entry for entry in batch if isinstance(entry, Chat)]:
                self.tally.update(await self._memory_of("", "").import_chats(chats), chats=len(chats))
            for export in (entry for entry in batch if isinstance(entry, Export)):
                faults += await self._restore(export)
            self.messages_read += sum(map(_size, batch))
            yield list(filter(None, map(self._told, faults)))
        if not self.tally["chats"] + self.tally["exports"]:
            raise InvalidRequest(f"{self._name} holds no chat. Give {FORMATS}.")

    async def _restore(self, export: Export) -> list[Fault]:
        self.tally.update(exports=1)
        faults = []
        for scope in export.scopes:
            agent = scope.agent or ""
            try:
                self._check_agent(agent)
            except InvalidRequest as error:
                faults.append(Fault(f"the agent {agent[:60]!r}" if agent else "the user's own memory", str(error)))
                continue
            memory = self._memory_of(export.user, agent)
            chats = {message.source.chat for message in scope.messages if message.source.speaker != "user"}
            self.tally.update(await memory.import_scope(scope, export.user), chats=len(chats))
        return faults

    def _told(self, fault: Fault) -> str | None:
        kind, verb = ("faults", "Skipped") if fault.is_skipped else ("dates", "Left out the date of")
        self.tally[kind] += 1
        return f"{verb} {fault.place}: {fault.cause}"[:300] if self.tally[kind] <= FAULTS_SHOWN else None


def count_messages(path: Path) -> int:
    """Far quicker than the import, whose progress it measures."""
    with path.open("rb") as file:
        return sum(map(_size, read_file(file, str(path))))


def _size(entry: Entry) -> int:
    if isinstance(entry, Export):
        return sum(len(scope.messages) for scope in entry.scopes)
    return len(entry.times) if isinstance(entry, Chat) else 0


def _next_batch(entries: Iterator[Entry]) -> list[Entry]:
    """An export ends its batch, so that a file's parts are stored in their order."""
    batch, size = [], 0
    for entry in entries:
        batch.append(entry)
        size += _size(entry) or 1
        if size >= BATCH or isinstance(entry, Export):
            break
    return batch
