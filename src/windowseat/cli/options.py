"""The options that several commands take. Every setting is one of them."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from windowseat.cli.terminal import clear_errors, remark
from windowseat.errors import InvalidRequest
from windowseat.settings import Settings

Agent = Annotated[str, typer.Option(help="Which agent's memory of that user.", show_default="none")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

Flags = dict[str, Any]  # the settings that were given on the command line, and `config`
Command = Callable[..., None]

STORE = ("data_dir", "database")


def with_settings(*shown: str) -> Callable[[Command], Command]:
    """Gives a command a flag for every setting, and hands it those that were given as its first argument.

    Its help lists only the `shown` ones. An error that it raises on purpose ends the program with one line.
    """

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            flags = {name: given.pop(name) for name in ("config", *Settings.model_fields)}
            with clear_errors():
                command({name: value for name, value in flags.items() if value is not None}, **given)

        _, *own = signature(command).parameters.values()
        config = _parameter("config", Path, typer.Option(None, help="A TOML file of settings."))
        names = dict.fromkeys([*shown, *Settings.model_fields])
        parameters = [*own, *(_flag(name, name in shown) for name in names), config]
        run.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
        return run

    return decorate


def _flag(name: str, is_shown: bool) -> Parameter:
    """The settings check its value, as they do a variable's."""
    field = Settings.model_fields[name]
    is_switch = field.annotation in (bool, bool | None)
    default = str(field.default) if field.default and not is_switch else False
    option = typer.Option(None, help=field.description, show_default=default, hidden=not is_shown)
    return _parameter(name, bool if is_switch else str, option)


def _parameter(name: str, kind: type, option: object) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=option, annotation=kind)


def check_store(settings: Settings, creates: bool = False) -> None:
    """A mistyped folder must not pass for a memory with nothing in it."""
    if not isinstance(settings.store, Path) or settings.store.exists():
        return
    if settings.data_dir.is_dir():
        remark(f"The data folder {settings.data_dir} holds no store yet.")
    elif creates:
        remark(f"The data folder {settings.data_dir} does not exist yet, so this starts a new one.")
    else:
        raise InvalidRequest(
            f"The data folder {settings.data_dir} does not exist. "
            "Check --data-dir, or the setting data_dir. Windowseat makes the folder when it first stores something."
        )
