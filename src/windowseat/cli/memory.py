"""`windowseat memory ...`"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table
from rich.text import Text

from windowseat.cli.options import STORE, Agent, AsJson, Flags, check_store, with_settings
from windowseat.cli.profile import day_of, show_profile
from windowseat.cli.terminal import console, printable
from windowseat.conversation import Json
from windowseat.errors import InvalidRequest
from windowseat.settings import load_settings

if TYPE_CHECKING:
    from windowseat.library.blocking import Memory

app = typer.Typer(help="Read, correct and erase what is remembered of a user.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(help="An id from `list`, `search` or `chats`.")]


@contextmanager
def _opened(flags: Flags, agent: str, adds: bool = False) -> Iterator["Memory"]:
    from windowseat.library.blocking import Windowseat
    from windowseat.store import Store

    settings = load_settings(**flags)
    policy = settings.policy(agent)
    if adds:
        require_keeping(policy.keep)
    check_store(settings, creates=adds)
    if not settings.user:
        users = ", ".join(dict.fromkeys(scope.user for scope in Store(settings.store).scopes()))
        raise InvalidRequest(f"Say whose memory with --user. The store holds: {users or 'nobody yet'}.")
    # This command is about what is on disk, whatever the server keeps in RAM.
    agents = {name: {"read_user_memory": settings.policy(name).read_user_memory} for name in settings.agents}
    on_disk: Json = {"embedder": "none", "keep": "everything", "agents": agents, "pin_quota": policy.pin_quota}
    with Windowseat(**flags | on_disk) as seat:
        yield seat.memory(settings.user, agent)


def require_keeping(keep: str) -> None:
    if keep == "nothing":
        raise InvalidRequest(
            "The setting keep is `nothing`, so no chat would see this. Change it, or use the inspector."
        )


def show(memories: list[Json], as_json: bool) -> None:
    _print(memories, as_json, ("id", "kind", "text", "source"), [row for memory in memories for row in _rows(memory)])


def _rows(memory: Json) -> Iterator[list[str]]:
    """Its frame and its history stand under it."""
    yield _row(memory | {"kind": "suspected"} if memory.get("suspected") else memory)
    for part in memory.get("frame", ()):
        yield _row(part | {"id": "", "kind": "  with"})
    for old in reversed(memory.get("history", ())):
        yield _row(old | {"kind": "  earlier"})


def _row(memory: Json) -> list[str]:
    source = memory["source"]
    origin = (
        f"{source.get('name', source['speaker'])} in chat {source['chat']}" if source["chat"] else "entered directly"
    )
    if "agent" in memory:
        origin += f" (--agent {memory['agent']})"
    return [memory.get("statement") or memory["id"], memory["kind"], memory["text"], f"{origin}, {day_of(memory)}"]


def _print(found: list[Json], as_json: bool, columns: tuple[str, ...], rows: list[list[str]]) -> None:
    if as_json:
        print(json.dumps(found, indent=2))
        return
    table = Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(column, no_wrap=column in ("id", "kind"), overflow="fold")
    for cells in rows:
        table.add_row(*(Text(printable(cell)) for cell in cells))
    console().print(table if rows else "Nothing found.")


@app.command("list")
@with_settings("user", *STORE)
def list_(
    flags: Flags,
    agent: Agent = "",
    as_json: AsJson = False,
    is_whole: Annotated[bool, typer.Option("--all", help="Also show news and older plans.")] = False,
) -> None:
    """Show what is known of a user, by person and topic, as it probably is now."""
    with _opened(flags, agent) as memory:
        if as_json:
            show([*memory.pins(), *memory.facts(), *memory.relationship()], as_json)
            return
        show_profile(memory.profile(), is_whole)
        if count := len(memory.set_aside()):
            print(f"Set aside: {count}. `windowseat memory set-aside` lists them.")


@app.command()
@with_settings("user", *STORE)
def set_aside(flags: Flags, agent: Agent = "", as_json: AsJson = False) -> None:
    """List what is in no prompt, but not wiped. `restore` brings one back, and `forget set-aside` wipes all."""
    with _opened(flags, agent) as memory:
        show(memory.set_aside(), as_json)


@app.command()
@with_settings("user", *STORE)
def chats(flags: Flags, agent: Agent = "", as_json: AsJson = False) -> None:
    """List the stored chats, newest first."""
    with _opened(flags, agent) as memory:
        found = memory.chats()
    columns = ("id", "name", "messages", "time", "opening")
    _print(found, as_json, columns, [[str(chat[column]) for column in columns] for chat in found])


@app.command()
@with_settings("user", *STORE)
def search(flags: Flags, words: str, agent: Agent = "", as_json: AsJson = False) -> None:
    """Search facts, pins and stored messages by keyword."""
    with _opened(flags, agent) as memory:
        hits = memory.search(words)
    show(hits if as_json else [hit for hit in hits if not hit["related"]], as_json)
    if not as_json and (related := [hit for hit in hits if hit["related"]]):
        print("\nRelated, but no match:")
        show(related, as_json)


@app.command()
@with_settings("user", *STORE)
def add(flags: Flags, text: str, agent: Agent = "") -> None:
    """Add a fact, as if the user had told it. Unlike a pin, it gives way when room is short."""
    with _opened(flags, agent, adds=True) as memory:
        show([memory.add(text)], as_json=False)


@app.command()
@with_settings("user", *STORE)
def pin(flags: Flags, text: str, agent: Agent = "") -> None:
    """Keep a text in every prompt."""
    with _opened(flags, agent, adds=True) as memory:
        show([memory.pin(text)], as_json=False)


@app.command()
@with_settings("user", *STORE)
def unpin(flags: Flags, id: Id, agent: Agent = "") -> None:
    """Take a pin away. A fact stays a fact, and a message stays as it is."""
    with _opened(flags, agent) as memory:
        memory.unpin(id)
        print("Unpinned.")


@app.command()
@with_settings("user", *STORE)
def restore(flags: Flags, id: Id, agent: Agent = "") -> None:
    """Bring back what was set aside."""
    with _opened(flags, agent) as memory:
        show([memory.restore(id)], as_json=False)


@app.command()
@with_settings("user", *STORE)
def correct(flags: Flags, id: Id, text: str, agent: Agent = "") -> None:
    """Replace the text of a fact, a pin or a line of the relationship."""
    with _opened(flags, agent, adds=True) as memory:
        show([memory.correct(id, text)], as_json=False)


@app.command()
@with_settings("user", *STORE)
def unlink(
    flags: Flags,
    id: Annotated[str, typer.Argument(help="The id of an earlier statement, from `list`.")],
    agent: Agent = "",
) -> None:
    """Take a statement out of a history that it does not belong to. It then holds again."""
    with _opened(flags, agent) as memory:
        show([memory.unlink(id)], as_json=False)


@app.command()
@with_settings("user", *STORE)
def secrets(
    flags: Flags,
    agent: Agent = "",
    as_json: AsJson = False,
    wipe: Annotated[bool, typer.Option("--wipe", help="Mask them in the store too, for good.")] = False,
) -> None:
    """List what an earlier release stored with a password or a key in it."""
    with _opened(flags, agent) as memory:
        if wipe:
            print("Wiped. Items: {items}, messages: {messages}.".format_map(memory.wipe_secrets()))
        else:
            show(memory.secrets(), as_json)


@app.command()
@with_settings("user", *STORE)
def forget(
    flags: Flags,
    id: Id,
    agent: Agent = "",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would go.")] = False,
) -> None:
    """Wipe a memory and its repetitions, or a whole chat by its id or name. Suspected echoes are set aside."""
    with _opened(flags, agent) as memory:
        going = memory.preview(id)
        if dry_run:
            show(going, as_json=False)
            return
        counts = memory.forget(id)
        print("Forgotten. Items: {items}, messages: {messages}.".format_map(counts))
        if "set_aside" in counts:
            print(
                "These may say the same, and are set aside. `restore ID` brings one back, `forget set-aside` wipes all."
            )
            show([entry for entry in going if entry.get("suspected")], as_json=False)
        for pin in (entry for entry in going if "fact" in entry):
            print(f"That was a pin. The fact stays, with the id {pin['fact']}.")


@app.command()
@with_settings("user", *STORE)
def export(flags: Flags, agent: Agent = "") -> None:
    """Print all that is stored of a user, as JSON."""
    with _opened(flags, agent) as memory:
        print(json.dumps(memory.export(), indent=2))


@app.command()
@with_settings("user", *STORE)
def erase(
    flags: Flags, agent: Agent = "", yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False
) -> None:
    """Remove all that is stored of a user, or of one agent with --agent."""
    with _opened(flags, agent) as memory:
        if not yes:
            typer.confirm("This cannot be undone. Erase?", abort=True)
        memory.erase()
        print("Erased.")
