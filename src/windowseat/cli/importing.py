"""`windowseat import FILE...`"""

import asyncio
import gc
import sys
from collections import Counter
from contextlib import aclosing
from pathlib import Path

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from windowseat.cli.memory import require_keeping
from windowseat.cli.options import check_store
from windowseat.cli.terminal import printable
from windowseat.engine import Engine
from windowseat.errors import InvalidRequest
from windowseat.memory import ScopeMemory
from windowseat.memory.importing import Import, count_messages
from windowseat.settings import Settings
from windowseat.store import Scope
from windowseat.store.records import check_name

RESULT = "Chats read: {chats}. New messages: {new}. Records skipped: {faults}. New pins: {pins}. New facts: {facts}."


def run(settings: Settings, files: list[Path], user: str | None, agent: str) -> None:
    if sys.stderr.isatty():  # a script takes each line there for a fault
        check_store(settings, creates=True)
    engine = Engine.of(settings)
    told: set[Scope] = set()

    def memory_of(its_user: str, its_agent: str) -> ScopeMemory:
        if not (owner := user or its_user or settings.user):
            raise InvalidRequest("Say whose chats these are with --user.")
        memory = engine.memories.of(Scope(owner, its_agent or agent))
        require_keeping(memory.policy.keep)
        if memory.policy.keep == "facts" and memory.scope not in told:
            told.add(memory.scope)
            typer.echo("The setting keep is `facts`, so facts are stored, and messages are not.", err=True)
        return memory

    def check_agent(its_agent: str) -> None:
        check_name("agent", its_agent, settings.max_name_length)
        if agent and its_agent != agent:
            raise InvalidRequest(f"It is no part of the agent {agent}. Import the file without --agent.")

    jobs = {file: Import(str(file), memory_of, check_agent) for file in files}
    gc.freeze()
    gc.set_threshold(50_000)  # nearly all that an import makes stays, so a collection finds little
    failures = asyncio.run(_import_all(engine, jobs))
    if len(failures) < len(jobs):
        print(RESULT.format_map(sum((job.tally for job in jobs.values()), Counter[str]())))
    if failures:
        raise InvalidRequest("\n".join(dict.fromkeys(failures)))


async def _import_all(engine: Engine, jobs: dict[Path, Import]) -> list[str]:
    """Gives the reason for each file that could not be imported. Such a file does not stop the others."""
    failures = []
    async with aclosing(engine):
        for file, job in jobs.items():
            try:
                await _import(job, file, f"{file}: " if len(jobs) > 1 else "")
            except InvalidRequest as error:
                failures.append(str(error))
    return failures


async def _import(job: Import, file: Path, label: str) -> None:
    errors = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    try:
        with (
            file.open("rb") as opened,
            Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar,
        ):
            task = bar.add_task(printable(f"Messages of {file.name}"), total=None)
            if errors.is_terminal and opened.seekable():  # a pipe can be read only once
                bar.update(task, total=count_messages(file))
            async for faults in job.run(opened):
                bar.update(task, completed=job.messages_read)
                for fault in faults:
                    errors.out(printable(label + fault), highlight=False)
    except OSError as error:
        raise InvalidRequest(f"Cannot read {file}: {error.strerror}.") from None
