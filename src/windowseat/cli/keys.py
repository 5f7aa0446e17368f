"""`windowseat keys ...`"""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table
from rich.text import Text

from windowseat.cli.options import STORE, AsJson, Flags, check_store, with_settings
from windowseat.cli.terminal import console
from windowseat.settings import load_settings

if TYPE_CHECKING:
    from windowseat.store import Store
    from windowseat.store.keys import KeysMarker

app = typer.Typer(
    help="Create, list and revoke API keys. With the first, the proxy asks for one.", no_args_is_help=True
)

ROLES = "user: that user alone. front-end: may name any user. admin: may also pull and delete models."


@contextmanager
def _opened(flags: Flags, creates: bool = False) -> Iterator[tuple["Store", "KeysMarker"]]:
    from windowseat.store import Store
    from windowseat.store.keys import KeysMarker

    settings = load_settings(**flags)
    check_store(settings, creates)
    with closing(Store(settings.store)) as store:
        yield store, KeysMarker(store, settings)


@app.command()
@with_settings(*STORE)
def create(
    flags: Flags,
    name: Annotated[str, typer.Argument(help="The user whom the key stands for, or a front end's name.")],
    role: Annotated[str, typer.Option(help=ROLES)] = "user",
) -> None:
    """Print a new key."""
    from windowseat.store.keys import create_key

    with _opened(flags, creates=True) as (store, marker):
        print(create_key(store, name, role))
        marker.set()
    typer.echo("Keep it now: only its hash is stored. Give it to the client as its API key.", err=True)


@app.command("list")
@with_settings(*STORE)
def list_(flags: Flags, as_json: AsJson = False) -> None:
    """List the keys, without their secrets."""
    from windowseat.store.keys import read_keys

    with _opened(flags) as (store, marker):
        keys = read_keys(store).values()
    rows = [
        {"id": key.id, "name": key.name, "role": key.role, "created": _day(key.created), "revoked": _day(key.revoked)}
        for key in keys
    ]
    if as_json:
        print(json.dumps(rows, indent=2))
    elif rows:
        table = Table(*rows[0], box=None, pad_edge=False)
        for row in rows:
            table.add_row(*(Text(cell or "") for cell in row.values()))
        console().print(table)
    elif marker.is_set:
        print(f"There are no keys, but there were, so the proxy lets nobody in. Make one, or delete {marker.path}.")
    else:
        print("There are no keys, so the proxy asks for none.")


@app.command()
@with_settings(*STORE)
def revoke(flags: Flags, id: Annotated[str, typer.Argument(help="An id from `list`.")]) -> None:
    """Refuse a key from the next request on."""
    from windowseat.store.keys import revoke_key

    with _opened(flags) as (store, _):
        revoke_key(store, id)
    print("Revoked.")


def _day(time: float | None) -> str | None:
    return None if time is None else datetime.fromtimestamp(time, UTC).date().isoformat()
