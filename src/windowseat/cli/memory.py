"""`windowseat memory ...`"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table
from rich.text import Text

from windowseat.cli.options import Agent, AsJson, Config, Database, DataDir, User
from windowseat.cli.terminal import clear_errors, console, printable
from windowseat.conversation import Json
from windowseat.errors import InvalidRequest

if TYPE_CHECKING:
    from windowseat.library.blocking import Memory

app = typer.Typer(help="Read, correct and erase what is remembered of a user.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(help="An id from `list` or `search`.")]


@contextmanager
def _opened(
    user: str | None, agent: str, data_dir: Path | None, database: str | None, config: Path | None, adds: bool = False
) -> Iterator["Memory"]:
    from windowseat.library.blocking import Windowseat
    from windowseat.settings import load_settings
    from windowseat.store import Store

    with clear_errors():
        settings = load_settings(config, user=user, data_dir=data_dir, database=database)
        if not settings.user:
            users = ", ".join(dict.fromkeys(scope.user for scope in Store(settings.store).scopes()))
            raise InvalidRequest(f"Say whose memory with --user. The store holds: {users or 'nobody yet'}.")
        policy = settings.policy(agent)
        if adds and policy.keep == "nothing":
            raise InvalidRequest("The setting keep is `nothing`, so no chat would see this. Use the inspector instead.")
        # This command is about what is on disk, whatever the server keeps in RAM.
        on_disk: Json = {"embedder": "none", "keep": "everything", "agents": {}, "pin_quota": policy.pin_quota}
        with Windowseat(config=config, data_dir=data_dir, database=database, **on_disk) as seat:
            yield seat.memory(settings.user, agent)


def show(memories: list[Json], as_json: bool) -> None:
    if as_json:
        print(json.dumps(memories, indent=2))
        return
    table = Table(box=None, pad_edge=False)
    for column in ("id", "kind", "text", "source"):
        table.add_column(column, no_wrap=column in ("id", "kind"), overflow="fold")
    for memory in memories:
        source = memory["source"]
        origin = f"{source['speaker']} in chat {source['chat']}" if source["chat"] else "entered directly"
        cells = (memory["id"], memory["kind"], memory["text"], f"{origin}, {memory['time'][:10]}")
        table.add_row(*(Text(printable(cell)) for cell in cells))
    console().print(table if memories else "Nothing found.")


@app.command("list")
def list_(
    user: User = None,
    agent: Agent = "",
    data_dir: DataDir = None,
    database: Database = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """List the pins, the facts and the relationship."""
    with _opened(user, agent, data_dir, database, config) as memory:
        show([*memory.pins(), *memory.facts(), *memory.relationship()], as_json)


@app.command()
def search(
    words: str,
    user: User = None,
    agent: Agent = "",
    data_dir: DataDir = None,
    database: Database = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Search facts, pins and stored messages by keyword."""
    with _opened(user, agent, data_dir, database, config) as memory:
        show(memory.search(words), as_json)


@app.command()
def pin(
    text: str,
    user: User = None,
    agent: Agent = "",
    data_dir: DataDir = None,
    database: Database = None,
    config: Config = None,
) -> None:
    """Keep a text in every prompt."""
    with _opened(user, agent, data_dir, database, config, adds=True) as memory:
        show([memory.pin(text)], as_json=False)


@app.command()
def correct(
    id: Id,
    text: str,
    user: User = None,
    agent: Agent = "",
    data_dir: DataDir = None,
    database: Database = None,
    config: Config = None,
) -> None:
    """Replace the text of a fact, a pin or a line of the relationship."""
    with _opened(user, agent, data_dir, database, config, adds=True) as memory:
        show([memory.correct(id, text)], as_json=False)


@app.command()
def forget(
    id: Id,
    user: User = None,
    agent: Agent = "",
    data_dir: DataDir = None,
    database: Database = None,
    config: Config = None,
) -> None:
    """Remove one memory for good, with the messages that state it."""
    with _opened(user, agent, data_dir, database, config) as memory:
        print("Forgotten. Items: {items}, messages: {messages}.".format_map(memory.forget(id)))


@app.command()
def export(
    user: User = None, agent: Agent = "", data_dir: DataDir = None, database: Database = None, config: Config = None
) -> None:
    """Print all that is stored of a user, as JSON."""
    with _opened(user, agent, data_dir, database, config) as memory:
        print(json.dumps(memory.export(), indent=2))


@app.command()
def erase(
    user: User = None,
    agent: Agent = "",
    data_dir: DataDir = None,
    database: Database = None,
    config: Config = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Remove all that is stored of a user, or of one agent with --agent."""
    with _opened(user, agent, data_dir, database, config) as memory:
        if not yes:
            typer.confirm("This cannot be undone. Erase?", abort=True)
        memory.erase()
        print("Erased.")
