"""The command line. Commands import what they need when they run, so that each starts quickly."""

from typing import Annotated

import typer

from windowseat.cli import doctor, memory
from windowseat.cli.memory import Config, DataDir
from windowseat.cli.terminal import clear_errors

app = typer.Typer(
    help="Fits every chat request into the window that a local model really has.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

app.add_typer(memory.app, name="memory")

Upstream = Annotated[str | None, typer.Option(help="Ollama's address.", show_default="http://127.0.0.1:11434")]


@app.command()
def serve(
    upstream: Upstream = None,
    port: Annotated[int | None, typer.Option(help="The loopback port to listen on.", show_default="11435")] = None,
    window: Annotated[int | None, typer.Option(help="Tokens in the window.", show_default="ask Ollama")] = None,
    data_dir: DataDir = None,
    user: Annotated[str | None, typer.Option(help="Remember requests that name no user as this one.")] = None,
    preset: Annotated[str | None, typer.Option(help="assistant, character or agent.")] = None,
    tool_bias: Annotated[bool | None, typer.Option(help="Tell the model to use tools for anything current.")] = None,
    config: Config = None,
) -> None:
    """Run the proxy in front of Ollama."""
    from windowseat.cli.serve import run
    from windowseat.settings import load_settings

    with clear_errors():
        place = {"upstream": upstream, "port": port, "data_dir": data_dir}
        run(load_settings(config, **place, window=window, user=user, preset=preset, tool_bias=tool_bias))


@app.command()
def fit(
    file: Annotated[
        str, typer.Argument(help="JSON or JSON Lines of messages, or a request body. - is standard input.")
    ],
    window: Annotated[
        int | None, typer.Option(help="Tokens in the window.", show_default="the file's num_ctx, else 4096")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the fitted request and its report as JSON.")] = False,
    config: Config = None,
) -> None:
    """Show how a saved chat would be fitted."""
    from windowseat.cli.fit import run
    from windowseat.settings import load_settings

    with clear_errors():
        run(file, load_settings(config, window=window), as_json)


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


app.command()(doctor.doctor)
