"""Fits a sample chat, shows it beside plain truncation, and asks a model both ways if one is there."""

import asyncio
import tomllib
from collections.abc import Sequence
from contextlib import aclosing
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from windowseat.backends.api import Api
from windowseat.cli.terminal import console, printable
from windowseat.conversation import Delta, Json, Message
from windowseat.engine import Engine
from windowseat.errors import UpstreamError
from windowseat.fitting import Budget, FitInput, Fitting, fit_conversation
from windowseat.fitting.pieces import read_afresh, truncated_at
from windowseat.memory import Caller, ChatInfo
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
    terminal = console()
    chat = sample_chat()
    before, fitted = asyncio.run(_fit_two_turns(settings, chat))
    inputs = fitted.inputs
    kept = inputs.messages[truncated_at(inputs) :]
    table = _sides("Said early in the chat")
    for words in SAMPLE["agreements"]:
        table.add_row(Text(words), _verdict(words, kept), _verdict(words, fitted.prompt.messages))
    table.add_section()
    all_kept = sum(map(inputs.meter.message, kept))
    table.add_row("Tokens to read before it can answer", f"{all_kept:,}", f"{read_afresh(fitted, before):,}")
    tokens = fitted.original_tokens
    terminal.print(f"A chat of {len(chat)} messages has {tokens:,} tokens, and the model's window holds {WINDOW:,}.")
    terminal.print("A server then drops the oldest, and reads all the rest again on every turn.")
    terminal.print(table)
    terminal.print(Text.assemble(("\nThe user asks: ", "bold"), chat[-1]["content"]))
    best, *more = sorted(
        fitted.epoch.plan.recalled[inputs.latest].quotes, key=lambda run: (run.speaker != "user", -run.score)
    )
    others = f" (and {len(more)} more)" if more else ""
    terminal.print(Text.assemble(("Windowseat recalls: ", "bold"), best.text, (others, "dim")))
    try:
        asyncio.run(_ask_both_ways(terminal, settings, model, chat))
    except UpstreamError as error:
        if model:
            raise
        terminal.print(f"\nNo model was asked. {printable(str(error))}", style="dim")


def _sides(corner: str) -> Table:
    return Table(
        Column(Text(corner)),
        "Plain truncation",
        "Windowseat",
        box=SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        title=" ",
    )


def _verdict(words: str, messages: Sequence[Message]) -> Text:
    return Text("kept", "green") if any(words in message.text for message in messages) else Text("lost", "red")


def _engine(settings: Settings, folder: str) -> Engine:
    """The demo downloads nothing, and leaves nothing in the user's own store."""
    choices: Json = {"window": WINDOW, "warm_up": False, "embedder": "none", "writer": "none", "user": ""}
    return Engine.of(Settings.model_construct(upstream=settings.upstream, data_dir=Path(folder), **choices))


async def _fit_two_turns(settings: Settings, chat: list[Json]) -> list[Fitting]:
    """The last turn, after the one that left its prompt in the server's cache."""
    fittings: list[Fitting] = []
    with TemporaryDirectory() as folder:
        async with aclosing(_engine(settings, folder)) as engine:
            for conversation in map(read_conversation, (chat[:-2], chat)):
                context = await engine.memories.of(Scope()).retrieve(conversation, ChatInfo())
                inputs = FitInput(conversation, Budget(WINDOW), Meter(Estimate()), context.memories)
                fittings.append(fit_conversation(inputs, fittings[-1].epoch if fittings else None))
    return fittings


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
    table.add_row("answers", Text(printable(without_reasoning(bare))), Text(printable(ours)))
    terminal.print(table)


async def _handy_model(api: Api) -> str:
    """A local chat model: one that is loaded, else the smallest."""
    for route in ("/api/ps", "/api/tags"):
        for entry in sorted((await api.call(route)).get("models") or (), key=lambda entry: entry["size"]):
            shown = await api.call("/api/show", {"model": entry["name"]})
            if "completion" in shown.get("capabilities", ()) and not shown.get("remote_host"):
                return str(entry["name"])
    raise UpstreamError("Ollama has no chat model yet. Get one with `ollama pull qwen3:4b`.")
