"""The command line. Commands import what they need when they run, so that each starts quickly."""

import os
from pathlib import Path
from typing import Annotated

import typer

from windowseat.cli import keys, memory, stats
from windowseat.cli.options import Agent, AsJson, Config, Database, DataDir, Upstream, User, Window
from windowseat.cli.terminal import clear_errors

app = typer.Typer(
    help="Fits every chat request into the window that a local model really has.",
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
    pass


@app.command()
def serve(
    upstream: Upstream = None,
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(help="The port to listen on.", show_default="11435")] = None,
    window: Window = None,
    user: Annotated[str | None, typer.Option(help="Remember requests that name no user as this one.")] = None,
    preset: Annotated[str | None, typer.Option(help="assistant, character or agent.")] = None,
    tool_bias: Annotated[bool | None, typer.Option(help="Tell the model to use tools for anything current.")] = None,
    allow_anyone: Annotated[
        bool, typer.Option("--allow-anyone", help="Ask for no key. Whoever reaches the port can read every memory.")
    ] = False,
    data_dir: DataDir = None,
    database: Database = None,
    config: Config = None,
) -> None:
    """Run the proxy in front of your model server."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before numpy loads: the other cores belong to the model
    from windowseat.cli.serve import run
    from windowseat.settings import load_settings

    with clear_errors():
        door = {"host": host, "port": port, "allow_anyone": allow_anyone or None}
        chats = {"window": window, "user": user, "preset": preset, "tool_bias": tool_bias}
        run(load_settings(config, upstream=upstream, data_dir=data_dir, database=database, **door, **chats))


@app.command()
def demo(
    upstream: Upstream = None,
    model: Annotated[str | None, typer.Option(help="The model to ask.", show_default="a loaded or small one")] = None,
    config: Config = None,
) -> None:
    """Fit a long sample chat, and show it beside plain truncation."""
    from windowseat.cli.demo import run
    from windowseat.settings import load_settings

    with clear_errors():
        run(load_settings(config, upstream=upstream), model)


@app.command()
def chat(
    model: Annotated[str, typer.Argument(help="A model's name, or an agent's.")],
    user: User = None,
    agent: Agent = "",
    system: Annotated[str, typer.Option(help="A system prompt.")] = "",
    upstream: Upstream = None,
    window: Window = None,
    data_dir: DataDir = None,
    database: Database = None,
    config: Config = None,
) -> None:
    """Chat in the terminal, and see what the model read."""
    from windowseat import Windowseat
    from windowseat.cli.chat import Talk
    from windowseat.settings import load_settings

    with clear_errors():
        settings = load_settings(config, user=user)
        agent, _ = settings.agent_and_model(agent, model)
        with Windowseat(upstream, config=config, window=window, data_dir=data_dir, database=database) as seat:
            Talk(seat, model, settings.user, agent, system).run()


@app.command()
def fit(
    file: Annotated[
        str, typer.Argument(help="JSON or JSON Lines of messages, or a request body. - is standard input.")
    ],
    window: Annotated[
        int | None, typer.Option(help="Tokens in the window.", show_default="the file's num_ctx, else 4096")
    ] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Show how a saved chat would be fitted."""
    from windowseat.cli.fit import run
    from windowseat.settings import load_settings

    with clear_errors():
        run(file, load_settings(config, window=window), as_json)


@app.command()
def doctor(
    model: Annotated[str, typer.Argument(help="A model, or a pattern such as 'qwen*'.", show_default="all")] = "",
    system_file: Annotated[Path | None, typer.Option(help="A system prompt, to see what room it leaves.")] = None,
    recipe: Annotated[
        str | None, typer.Option(help="Print the settings for codex, claude-code, opencode, pi or aider.")
    ] = None,
    upstream: Upstream = None,
    window: Window = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Show the hardware, the servers, each model's window, and what is amiss."""
    from windowseat.cli.doctor import print_recipe, run
    from windowseat.settings import load_settings

    with clear_errors():
        settings = load_settings(config, upstream=upstream, window=window)
        if recipe is None:
            run(settings, model, system_file, as_json)
        else:
            print_recipe(settings, model, recipe, as_json)


@app.command()
def mcp(
    user: User = None, agent: Agent = "", data_dir: DataDir = None, database: Database = None, config: Config = None
) -> None:
    """Serve a user's memory to an MCP client, over standard input and output."""
    from windowseat.cli.mcp import run
    from windowseat.settings import load_settings

    with clear_errors():
        run(load_settings(config, user=user, data_dir=data_dir, database=database, embedder="none"), agent)


@app.command("import")
def import_(
    file: Annotated[
        list[Path], typer.Argument(help="Exports of ChatGPT, Claude, Open WebUI and others, zipped or not.")
    ],
    user: User = None,
    agent: Agent = "",
    data_dir: DataDir = None,
    database: Database = None,
    config: Config = None,
) -> None:
    """Add old chats to a user's memory."""
    from windowseat.cli.importing import run
    from windowseat.settings import load_settings

    with clear_errors():
        run(load_settings(config, data_dir=data_dir, database=database, embedder="none"), file, user, agent)
