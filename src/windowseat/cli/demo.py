"""Fits a sample chat, shows it beside plain truncation, and asks a model both ways if one is there."""

import asyncio
import tomllib
from contextlib import aclosing
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.table import Table
from rich.text import Text

from windowseat.backends.api import Api
from windowseat.cli.drawing import budget_bar
from windowseat.cli.terminal import console, printable
from windowseat.conversation import Delta, Json
from windowseat.engine import Engine
from windowseat.errors import UpstreamError
from windowseat.fitting import Budget, FitInput, fit_conversation
from windowseat.fitting.memories import memory_block
from windowseat.fitting.truncation import plain_cut
from windowseat.library.fit import fit
from windowseat.memory import Caller
from windowseat.settings import Settings
from windowseat.store import Scope
from windowseat.tokens import Estimate, Meter
from windowseat.wire.messages import read_conversation
from windowseat.wire.ollama import read_request
from windowseat.wire.think import without_reasoning

WINDOW = 2048
SAMPLE = tomllib.loads(files("windowseat.cli").joinpath("sample_chat.toml").read_text("utf-8"))


def sample_chat() -> list[Json]:
    turns = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(SAMPLE["turns"])]
    return [{"role": "system", "content": SAMPLE["system"]}, *turns]


def run(settings: Settings, model: str | None) -> None:
    terminal, chat = console(), sample_chat()
    fitted, truncated = fit(chat, window=WINDOW), _truncated(chat)
    terminal.print(f"A chat of {len(chat)} messages meets a window of {WINDOW:,} tokens.\n")
    terminal.print(budget_bar(fitted.report, terminal))
    table = _sides("")
    table.add_row("The model reads", _outline(truncated), _outline(fitted.messages), end_section=True)
    for label, words in SAMPLE["agreements"].items():
        table.add_row(label, _verdict(words, truncated), _verdict(words, fitted.messages))
    terminal.print(table)
    asyncio.run(_show_memory(terminal, settings, chat))
    try:
        asyncio.run(_ask_both_ways(terminal, settings, model, chat))
    except UpstreamError as error:
        if model:
            raise
        terminal.print(f"\nNo model was asked. {printable(str(error))}", style="dim")


def _truncated(chat: list[Json]) -> list[Json]:
    inputs = FitInput(read_conversation(chat), Budget(WINDOW), Meter(Estimate()))
    system, *turns = chat
    return [system, *turns[plain_cut(inputs) :]]


def _sides(corner: str) -> Table:
    table = Table(expand=True)
    table.add_column(Text(corner), style="bold", ratio=2)
    table.add_column("Plain truncation", ratio=4)
    table.add_column("Windowseat", ratio=6)
    return table


def _outline(messages: list[Json]) -> Text:
    system, first, *middle, last = (message["content"] for message in messages)
    return Text.assemble(system, "\n\n", first, (f"\n[{len(middle)} more messages]\n", "dim"), last)


def _verdict(words: str, messages: list[Json]) -> Text:
    kept = any(words in message["content"] for message in messages)
    return Text(f"kept: {words}", "green") if kept else Text("lost", "red")


def _engine(settings: Settings, folder: str) -> Engine:
    """The demo downloads nothing, and leaves nothing in the user's own store."""
    choices: Json = {"window": WINDOW, "warm_up": False, "embedder": "none", "writer": "none", "user": ""}
    return Engine.of(Settings.model_construct(upstream=settings.upstream, data_dir=Path(folder), **choices))


async def _show_memory(terminal: Console, settings: Settings, chat: list[Json]) -> None:
    budget, meter = Budget(WINDOW), Meter(Estimate())
    table = Table("", "What Windowseat adds to the prompt", expand=True, show_lines=True)
    with TemporaryDirectory() as folder:
        async with aclosing(_engine(settings, folder)) as engine:
            for label, history, line in (("Later on", chat[:-1], SAMPLE["later"]), ("A new chat", [], SAMPLE["next"])):
                conversation = read_conversation([*history, {"role": "user", "content": line}])
                memory = engine.memories.of(Scope("skipper"))
                context = await memory.retrieve(conversation, "")
                inputs = FitInput(conversation, budget, meter, context.memories)
                plan = fit_conversation(inputs).epoch.plan
                added = (
                    inputs.recall_block(plan.recalled.get(inputs.latest, ())) if history else memory_block(plan.memory)
                )
                table.add_row(Text.assemble((f"{label}\n", "bold"), line), Text(added.strip()))
                await memory.record(context, conversation, terminal.print)
    terminal.print(table)


async def _ask_both_ways(terminal: Console, settings: Settings, model: str | None, chat: list[Json]) -> None:
    with TemporaryDirectory() as folder:
        async with aclosing(_engine(settings, folder)) as engine:
            if (ollama := await engine.fleet.first_ollama()) is None:
                raise UpstreamError("The demo compares with Ollama's truncation, and the upstream is no Ollama.")
            model = model or await _handy_model(ollama.api)
            options = {"num_ctx": WINDOW, "num_predict": 120, "temperature": 0}
            body = {"model": model, "messages": chat, "options": options, "stream": False, "think": False}
            with terminal.status(Text(f"Asking {printable(model)} both ways")):
                bare = (await ollama.api.call("/api/chat", body))["message"]["content"]
                async with engine.chat(read_request(body), Caller()) as (_, parts):
                    ours = "".join([part.text async for part in parts if isinstance(part, Delta)])
    table = _sides(printable(model))
    table.add_row(chat[-1]["content"], Text(printable(without_reasoning(bare))), Text(printable(ours)))
    terminal.print(table)


async def _handy_model(api: Api) -> str:
    """A local chat model: one that is loaded, else the smallest."""
    for route in ("/api/ps", "/api/tags"):
        for entry in sorted((await api.call(route)).get("models") or (), key=lambda entry: entry["size"]):
            shown = await api.call("/api/show", {"model": entry["name"]})
            if "completion" in shown.get("capabilities", ()) and not shown.get("remote_host"):
                return str(entry["name"])
    raise UpstreamError("Ollama has no chat model yet. Get one with `ollama pull qwen3:4b`.")
