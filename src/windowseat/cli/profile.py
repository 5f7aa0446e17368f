"""Draws a user's profile: each entry with its date and its id, and under it its frame and its history."""

from collections.abc import Iterator
from datetime import datetime

from rich.table import Table
from rich.text import Text

from windowseat.cli.terminal import console, printable
from windowseat.conversation import Json
from windowseat.evidence import UNDATED

BEFORE_PEOPLE = {"pins": "Pinned", "todos": "To do", "plans": "Plans"}
AFTER_PEOPLE = {"relationship": "Relationship"}
COUNTED = {"older_plans": "older plans", "news": "news"}  # these pile up, and would bury the rest


def show_profile(profile: Json, is_whole: bool = False) -> None:
    terminal = console()
    last = AFTER_PEOPLE | {key: words.capitalize() for key, words in COUNTED.items() if is_whole}
    groups = [*_lists(profile, BEFORE_PEOPLE), *_topics(profile), *_lists(profile, last)]
    for title, entries in groups:
        table = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
        table.add_column(style="dim", no_wrap=True)
        table.add_column(no_wrap=True, min_width=len("2026-03-04"))
        table.add_column(overflow="fold")
        for entry in entries:
            for id, day, text, style in _rows(entry):
                table.add_row(id, day, Text(printable(text)), style=style)
        terminal.print(Text(printable(title), "bold"), table, "")
    unshown = [f"{words} ({len(profile[key])})" for key, words in COUNTED.items() if profile[key] and not is_whole]
    if unshown:
        terminal.print(f"Not shown: {', '.join(unshown)}. `windowseat memory list --all` shows them.")
    elif not groups:
        terminal.print("Nothing found.")


def day_of(entry: Json) -> str:
    """In local time, as the model is told it."""
    time = datetime.fromisoformat(entry["time"])
    return time.astimezone().date().isoformat() if time.timestamp() else UNDATED


def _lists(profile: Json, titles: dict[str, str]) -> Iterator[tuple[str, list[Json]]]:
    return ((title, profile[key]) for key, title in titles.items() if profile[key])


def _topics(profile: Json) -> Iterator[tuple[str, list[Json]]]:
    for person in profile["people"]:
        for topic in person["topics"]:
            yield f"{person['title']}: {topic['title']}", topic["facts"]


def _rows(entry: Json) -> Iterator[tuple[str, str, str, str]]:
    yield entry["id"], day_of(entry), entry["text"], ""
    for part in entry["frame"]:
        relation = "in reply to" if part["source"]["speaker"] == "assistant" else "with"
        yield "", "", f"  {relation}: {part['text']}", "dim"
    for old in reversed(entry["history"]):
        yield old["id"], day_of(old), f"  {'corrected' if old['corrected'] else 'earlier'}: {old['text']}", "dim"
