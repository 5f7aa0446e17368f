"""One import of a file, for the command line and for the inspector."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from windowseat.errors import InvalidRequest
from windowseat.imports import Chat, Export, Fault, read_file
from windowseat.memory import transfer
from windowseat.memory.scope import ScopeMemory

BATCH = 1000  # messages a transaction, so that a running proxy gets its turn at the store
FAULTS_SHOWN = 50
FORMATS = "an export of ChatGPT, Claude, Open WebUI, SillyTavern or Windowseat, a ShareGPT file, or a list of messages"

Part = Chat | Export | Fault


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
        parts = read_file(file, self._name)
        while batch := await asyncio.to_thread(_next_batch, parts):
            faults = [part for part in batch if isinstance(part, Fault)]
            if chats := [part for part in batch if isinstance(part, Chat)]:
                self.tally.update(await self._memory_of("", "").run(transfer.take_chats, chats), chats=len(chats))
            for export in (part for part in batch if isinstance(part, Export)):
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
            self.tally.update(await memory.run(transfer.restore, scope, export.user), chats=len(chats))
        return faults

    def _told(self, fault: Fault) -> str | None:
        """Counts a fault, and words it unless too many came before it."""
        kind, verb = ("faults", "Skipped") if fault.is_skipped else ("dates", "Left out the date of")
        self.tally[kind] += 1
        return f"{verb} {fault.place}: {fault.cause}"[:300] if self.tally[kind] <= FAULTS_SHOWN else None


def count_messages(path: Path) -> int:
    """Far quicker than the import, whose progress it measures."""
    with path.open("rb") as file:
        return sum(map(_size, read_file(file, str(path))))


def _size(part: Part) -> int:
    if isinstance(part, Export):
        return sum(len(scope.messages) for scope in part.scopes)
    return len(part.times) if isinstance(part, Chat) else 0


def _next_batch(parts: Iterator[Part]) -> list[Part]:
    """An export ends its batch, so that a file's parts are stored in their order."""
    batch, size = [], 0
    for part in parts:
        batch.append(part)
        size += _size(part) or 1
        if size >= BATCH or isinstance(part, Export):
            break
    return batch
