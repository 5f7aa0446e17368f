"""The options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Upstream = Annotated[str | None, typer.Option(help="The model server's address.", show_default="127.0.0.1:11434")]
Window = Annotated[int | None, typer.Option(help="Tokens in the window.", show_default="chosen for each model")]
User = Annotated[str | None, typer.Option(help="Whose memory.", show_default="the setting `user`")]
Agent = Annotated[str, typer.Option(help="Which agent's memory of that user.", show_default="none")]
DataDir = Annotated[Path | None, typer.Option(help="The folder that holds the store.")]
Database = Annotated[str | None, typer.Option(help="A postgresql:// URL, to use in place of that folder.")]
Config = Annotated[Path | None, typer.Option(help="A TOML file of settings.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
