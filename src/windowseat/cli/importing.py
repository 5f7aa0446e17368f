"""`windowseat import FILE`"""

import asyncio
import io
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import aclosing
from pathlib import Path

import typer
from rich.console import Console
from rich.progress import Progress

from windowseat.cli.memory import require_keeping
from windowseat.cli.terminal import printable
from windowseat.engine import Engine
from windowseat.errors import InvalidRequest
from windowseat.imports import Chat, Export, Fault, read_chats
from windowseat.memory import ScopeMemory
from windowseat.settings import Settings
from windowseat.store import Scope
from windowseat.store.records import check_name

BATCH = 1000  # messages a transaction, so that a running proxy gets its turn at the store
FAULTS_SHOWN = 50
FORMATS = "an export of ChatGPT, Claude, Open WebUI, SillyTavern or Windowseat, a ShareGPT file, or a list of messages"


def run(settings: Settings, file: Path, user: str | None, agent: str) -> None:
    tally = asyncio.run(Import(Engine.of(settings), user, agent).run(file))
    if not tally["chats"] + tally["exports"]:
        raise InvalidRequest(f"{file} holds no chat. Give {FORMATS}.")
    print("Chats read: {chats}. New messages: {new}. Records skipped: {faults}.".format_map(tally))


class Import:
    """One run of the command: it stores what a file holds, in batches, and counts it."""

    def __init__(self, engine: Engine, user: str | None, agent: str) -> None:
        self._engine, self._user, self._agent = engine, user, agent
        self._tally: Counter[str] = Counter()
        self._told: set[Scope] = set()

    async def run(self, file: Path) -> Counter[str]:
        batch: list[Chat] = []
        async with aclosing(self._engine):
            for found in _read(file):
                if isinstance(found, Fault):
                    self._report(found)
                elif isinstance(found, Export):
                    await self._restore(found)
                else:
                    batch.append(found)
                    if sum(len(chat.times) for chat in batch) >= BATCH:
                        await self._take(batch)
            await self._take(batch)
        return self._tally

    async def _take(self, batch: list[Chat]) -> None:
        if batch:
            memory = self._memory(self._user or self._engine.settings.user, self._agent)
            self._tally.update(chats=len(batch), new=await memory.import_chats(batch))
            batch.clear()

    async def _restore(self, export: Export) -> None:
        self._tally.update(exports=1)
        for scope in export.scopes:
            try:
                check_name("agent", scope.agent or "", self._engine.settings.max_name_length)
            except InvalidRequest as error:
                self._report(Fault(f"the agent {(scope.agent or '')[:60]!r}", str(error)))
                continue
            memory = self._memory(self._user or export.user, scope.agent or self._agent)
            chats = {message.source.chat for message in scope.messages if message.source.speaker != "user"}
            self._tally.update(chats=len(chats), new=await memory.import_scope(scope))

    def _memory(self, user: str, agent: str) -> ScopeMemory:
        if not user:
            raise InvalidRequest("Say whose chats these are with --user.")
        memory = self._engine.memories.of(Scope(user, agent))
        require_keeping(memory.policy.keep)
        if memory.policy.keep == "facts" and memory.scope not in self._told:
            self._told.add(memory.scope)
            typer.echo("The setting keep is `facts`, so facts are stored, and messages are not.", err=True)
        return memory

    def _report(self, fault: Fault) -> None:
        kind, verb = ("faults", "Skipped") if fault.is_skipped else ("dates", "Left out the date of")
        self._tally[kind] += 1
        if self._tally[kind] <= FAULTS_SHOWN:
            typer.echo(printable(f"{verb} {fault.place}: {fault.cause}"[:300]), err=True)


def _read(file: Path) -> Iterator[Chat | Export | Fault]:
    errors = Console(stderr=True)
    try:
        with file.open("rb") as raw, Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
            if (head := raw.peek(4)[:4]).startswith(b"PK"):
                raise InvalidRequest(f"{file} is a zip archive. Unpack it, and import its conversations.json.")
            watched = bar.wrap_file(raw, file.stat().st_size, description="Importing")
            yield from read_chats(io.TextIOWrapper(watched, json.detect_encoding(head)))
    except OSError as error:
        raise InvalidRequest(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeError:
        raise InvalidRequest(f"{file} is not Unicode text. Save it as UTF-8, and import it again.") from None
