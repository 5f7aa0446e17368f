"""Printing. Text from chats and models is never read as markup or as control codes."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer
from rich.console import Console

from windowseat.errors import InvalidRequest, WindowseatError

UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return UNPRINTABLE.sub("\ufffd", text)


def console() -> Console:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # a Windows pipe may not be UTF-8
    return Console(markup=False, emoji=False, highlight=False)


def remark(text: str, colour: str | None = None) -> None:
    """On standard error, so that a pipe does not get it."""
    typer.secho(printable(text), err=True, fg=colour, dim=not colour)


@contextmanager
def clear_errors() -> Iterator[None]:
    """Exits with 2 for bad input and 1 for any other failure."""
    try:
        yield
    except WindowseatError as error:
        typer.echo(f"windowseat: {printable(str(error))}", err=True)
        raise typer.Exit(2 if isinstance(error, InvalidRequest) else 1) from None
