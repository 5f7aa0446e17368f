"""The command line. Commands import what they need when they run, so that each starts quickly."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from windowseat.cli import keys, memory, stats
from windowseat.cli.options import STORE, Agent, AsJson, Flags, check_store, with_settings
from windowseat.settings import STORE_FILE, Settings, load_settings

FIRST_SETTINGS = ("upstream", "host", "port", "user", "preset", "window", *STORE)
KEYWORDS_ONLY: Flags = {"embedder": "none"}  # a proxy makes the vectors later

app = typer.Typer(
    help="Fits every chat request into the window that a local model really has.",
    epilog="Every command takes every setting as a flag. `windowseat serve --help` lists them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(memory.app, name="memory")
app.add_typer(keys.app, name="keys")
app.command()(stats.stats)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"windowseat {version('windowseat')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before numpy loads: the other cores belong to the model


@app.command()
@with_settings(*FIRST_SETTINGS, *Settings.model_fields)
def serve(flags: Flags) -> None:
    """Run the proxy in front of your model server."""
    from windowseat.cli.serve import run

    run(load_settings(**flags))


@app.command()
@with_settings(*FIRST_SETTINGS, "allow_anyone")
def service(
    flags: Flags,
    manager: Annotated[
        Literal["systemd", "launchd"] | None, typer.Option(help="What starts it.", show_default="this system's")
    ] = None,
    folder: Annotated[Path | None, typer.Option(help="Where to write.", show_default="where the manager looks")] = None,
) -> None:
    """Write a service that runs the proxy in Ollama's place, and print the remaining steps.

    Unless you set them, the port is Ollama's 11434, and Ollama moves to 11436. Nothing is started or stopped.
    """
    from windowseat.cli.service import run

    run(flags, manager, folder)


@app.command()
@with_settings(*STORE)
def backup(flags: Flags, folder: Annotated[Path, typer.Argument(help="A new folder for the copy.")]) -> None:
    """Copy the store, also while the proxy runs. The copy is a data folder like any other."""
    from windowseat.store.backup import back_up

    settings = load_settings(**flags)
    check_store(settings)
    back_up(settings.store, folder / STORE_FILE)
    print(f"Copied to {folder}. To go back to it, stop Windowseat and put it in the data folder's place.")


@app.command()
@with_settings("upstream")
def demo(
    flags: Flags,
    model: Annotated[str | None, typer.Option(help="The model to ask.", show_default="a loaded or small one")] = None,
) -> None:
    """Fit a long sample chat, and show it beside plain truncation."""
    from windowseat.cli.demo import run

    run(load_settings(**flags), model)


@app.command()
@with_settings("user", "upstream", "window", *STORE)
def chat(
    flags: Flags,
    model: Annotated[str, typer.Argument(help="A model's name, or an agent's.")],
    agent: Agent = "",
    system: Annotated[str, typer.Option(help="A system prompt.")] = "",
) -> None:
    """Chat in the terminal, and see what the model read."""
    from windowseat import Windowseat
    from windowseat.cli.chat import Talk

    settings = load_settings(**flags)
    if settings.user:
        check_store(settings, creates=True)
    agent, _ = settings.agent_and_model(agent, model)
    with Windowseat(**flags) as seat:
        Talk(seat, model, settings.user, agent, system).run()


@app.command()
@with_settings("window")
def fit(
    flags: Flags,
    file: Annotated[
        str, typer.Argument(help="JSON or JSON Lines of messages, or a request body. - is standard input.")
    ],
    as_json: AsJson = False,
) -> None:
    """Show how a saved chat would be fitted: to --window, else to the file's num_ctx, else to 4,096 tokens."""
    from windowseat.cli.fit import run

    run(file, load_settings(**flags), as_json)


@app.command()
@with_settings("upstream", "window")
def doctor(
    flags: Flags,
    model: Annotated[str, typer.Argument(help="A model, or a pattern such as 'qwen*'.", show_default="all")] = "",
    system_file: Annotated[Path | None, typer.Option(help="A system prompt, to see what room it leaves.")] = None,
    recipe: Annotated[
        str | None, typer.Option(help="Print the settings for codex, claude-code, opencode, pi or aider.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the hardware, the servers, each model's window, and what is amiss."""
    from windowseat.cli.doctor import print_recipe, run

    settings = load_settings(**flags)
    if recipe is None:
        run(settings, model, system_file, as_json)
    else:
        print_recipe(settings, model, recipe, as_json)


@app.command()
@with_settings("user", *STORE)
def mcp(flags: Flags, agent: Agent = "") -> None:
    """Serve a user's memory to an MCP client, over standard input and output."""
    from windowseat.cli.mcp import run

    settings = load_settings(**flags | KEYWORDS_ONLY)
    check_store(settings, creates=True)
    run(settings, agent)


@app.command("import")
@with_settings("user", *STORE)
def import_(
    flags: Flags,
    file: Annotated[
        list[Path], typer.Argument(help="Exports of ChatGPT, Claude, Open WebUI and others, zipped or not.")
    ],
    agent: Agent = "",
) -> None:
    """Add old chats to a user's memory."""
    from windowseat.cli.importing import run

    run(load_settings(**flags | KEYWORDS_ONLY), file, flags.get("user"), agent)
