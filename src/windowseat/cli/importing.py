"""`windowseat import FILE`"""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

import typer
from rich.console import Console
from rich.progress import Progress

from windowseat.cli.memory import require_keeping
from windowseat.cli.terminal import printable
from windowseat.engine import Engine
from windowseat.errors import InvalidRequest
from windowseat.memory import ScopeMemory
from windowseat.memory.importing import Import
from windowseat.settings import Settings
from windowseat.store import Scope
from windowseat.store.records import check_name


def run(settings: Settings, file: Path, user: str | None, agent: str) -> None:
    engine, told = Engine.of(settings), set[Scope]()

    def memory_of(its_user: str, its_agent: str) -> ScopeMemory:
        if not (owner := user or its_user or settings.user):
            raise InvalidRequest("Say whose chats these are with --user.")
        memory = engine.memories.of(Scope(owner, its_agent or agent))
        require_keeping(memory.policy.keep)
        if memory.policy.keep == "facts" and memory.scope not in told:
            told.add(memory.scope)
            typer.echo("The setting keep is `facts`, so facts are stored, and messages are not.", err=True)
        return memory

    job = Import(str(file), memory_of, partial(check_name, "agent", longest=settings.max_name_length))
    asyncio.run(_import(engine, job, file))
    print("Chats read: {chats}. New messages: {new}. Records skipped: {faults}.".format_map(job.tally))


async def _import(engine: Engine, job: Import, file: Path) -> None:
    async with aclosing(engine):
        with _opened(file) as watched:
            async for faults in job.run(watched):
                for fault in faults:
                    typer.echo(printable(fault), err=True)


@contextmanager
def _opened(file: Path) -> Iterator[BinaryIO]:
    errors = Console(stderr=True)
    try:
        with file.open("rb") as raw, Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
            yield bar.wrap_file(raw, file.stat().st_size, description="Importing")
    except OSError as error:
        raise InvalidRequest(f"Cannot read {file}: {error.strerror}.") from None
