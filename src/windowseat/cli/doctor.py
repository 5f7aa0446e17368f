"""`windowseat doctor`: draws the findings, or prints a coding agent's settings."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import typer
from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from windowseat.cli.checkup import Checkup
from windowseat.cli.recipes import RECIPES
from windowseat.cli.terminal import console, printable
from windowseat.conversation import Json
from windowseat.errors import InvalidRequest, WindowseatError
from windowseat.settings import Settings

COUNTING = {
    "vocabulary": "exact, by the model's vocabulary",
    "server": "exact, by the server",
    "estimate": "estimated, and corrected from each reply",
}
PLACES = {"gpu": " on the GPU", "split": " in VRAM and RAM", "cpu": " in RAM", None: ""}


def run(settings: Settings, model: str, system: Path | None, as_json: bool) -> None:
    findings = asyncio.run(Checkup(settings, model, _read_prompt(system) if system else None).run())
    if as_json:
        print(json.dumps(findings, indent=2))
    else:
        console().print(*_drawn(findings))
    if any(problem["level"] == "error" for problem in findings["problems"]):
        raise typer.Exit(1)


def print_recipe(settings: Settings, model: str, agent: str, as_json: bool) -> None:
    if not (recipe := RECIPES.get(agent)):
        raise InvalidRequest(f"There is no recipe for {agent!r}. The recipes are: {', '.join(RECIPES)}.")
    name, window = _model_and_window(asyncio.run(Checkup(settings, model, None).run()))
    setup = recipe.setup(settings.url, name, window)
    print(json.dumps(asdict(setup), indent=2) if as_json else printable(str(setup)))
    if window < recipe.least_window:
        problem = f"{recipe.title} needs a window of {recipe.least_window}, and {printable(name)} has {window}."
        typer.echo(f"windowseat: {problem} Raise it with --window, here and for `windowseat serve`.", err=True)
        raise typer.Exit(1)


def _model_and_window(findings: Json) -> tuple[str, int]:
    found = {model["name"]: model["window"] for upstream in findings["upstreams"] for model in upstream["models"]}
    if not found:
        worst = min(findings["problems"], key=lambda problem: problem["level"], default=None)
        raise WindowseatError(f"{worst['problem']} {worst['remedy']}" if worst else "No upstream has a chat model.")
    if len(found) > 1:
        raise InvalidRequest(f"A recipe is for one model. Name one of: {', '.join(found)}.")
    ((name, window),) = found.items()
    if not window:
        raise InvalidRequest(f"The server does not tell the window of {name}. Give it with --window.")
    return name, window


def _read_prompt(file: Path) -> str:
    try:
        raw = file.read_bytes()
        return "\n".join(raw.decode(json.detect_encoding(raw)).strip().splitlines())
    except OSError as error:
        raise InvalidRequest(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InvalidRequest(f"{file} is not Unicode text. Save it as UTF-8.") from None


def _drawn(findings: Json) -> Iterator[RenderableType]:
    hardware = findings["hardware"]
    memories = [*hardware["gpus"], hardware["ram"]]
    rows = [(memory["name"], f"{_size(memory['free'])} free of {_size(memory['total'])}") for memory in memories]
    if not hardware["gpus"]:
        rows.append(("GPU", "none found"))
    yield from _section("Hardware", rows)
    for upstream in findings["upstreams"]:
        yield from _section(f"Upstream {upstream['name']}", list(_upstream_rows(upstream)))
        alike = defaultdict(list)  # a hosted server lists dozens of models that differ in nothing here
        for model in upstream["models"]:
            alike[tuple(_model_rows(model))].append(model["name"])
        for shared, names in alike.items():
            yield from _section(", ".join(names), list(shared), indent=2)
    troubled = defaultdict(list)
    for problem in findings["problems"]:
        troubled[problem["level"], problem["problem"], problem["remedy"]].append(problem["about"])
    for (level, cause, remedy), names in sorted(troubled.items()):
        style = "bold red" if level == "error" else "bold yellow"
        yield from _section(f"{level.title()}: {', '.join(names)}", [("problem", cause), ("remedy", remedy)], style)
    if not troubled:
        yield Text("No problems found.", "bold green")


def _upstream_rows(upstream: Json) -> Iterator[tuple[str, str]]:
    if not upstream["reached"]:
        yield "server", "not reached"
        return
    place = ", hosted" if upstream["hosted"] else ", on this machine" if upstream["host"] else ""
    yield "server", f"{upstream['kind']} at {upstream['url']}{place}"
    if host := upstream["host"]:
        yield "cache", f"{host['tuning']['cache_type']}, parallel slots: {host['tuning']['slots']}"


def _model_rows(model: Json) -> Iterator[tuple[str, str]]:
    yield "window", f"{model['window']:,}: {model['why']}" if model["window"] else model["why"]
    if model["server_window"]:
        yield "server alone", f"{model['server_window']:,}"
    if memory := model["memory"]:
        parts = ", ".join(f"{part} {_size(memory[part])}" for part in ("weights", "cache", "work"))
        yield "memory", f"{_size(memory['total'])}{PLACES[memory['place']]}: {parts}"
    if loaded := model["loaded"]:
        on_gpu = loaded["vram"] / max(loaded["size"], 1)
        yield "loaded now", f"at {loaded['window']:,}, in {_size(loaded['size'])}, {on_gpu:.0%} on the GPU"
    yield "tokens", COUNTING[model["counting"]]
    if room := model["room"]:
        yield (
            "room",
            f"{room['left']:,} after the system prompt ({room['system']:,}) and the reply ({room['reserve']:,})",
        )


def _section(title: str, rows: list[tuple[str, str]], style: str = "bold", indent: int = 0) -> Iterator[RenderableType]:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    yield Padding(Text(printable(title), style), (0, 0, 0, indent), expand=False)
    yield Padding(table, (0, 0, 1, indent + 2), expand=False)


def _size(count: int) -> str:
    return f"{count / 2**30:.1f} GiB" if count >= 2**30 else f"{count / 2**20:.0f} MiB"
