"""Draws a report."""

from itertools import accumulate, pairwise

from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from windowseat.cli.terminal import printable
from windowseat.fitting import Report

# Each part has its own glyph, so that the bar reads without colour, and a second for terminals without Unicode.
PARTS = {
    "system": ("█", "#", "blue"),
    "memory": ("▞", "$", "red"),
    "notes": ("▓", "%", "magenta"),
    "tools": ("▚", "&", "yellow"),
    "turns": ("▒", "=", "green"),
    "recall": ("▙", "+", "bright_magenta"),
    "reserve": ("░", "-", "cyan"),
    "free": ("·", ".", "dim"),
}


def budget_bar(report: Report, terminal: Console) -> Group:
    tokens, window = report["tokens"], report["window"]
    width = min(terminal.width, 100)
    edges = [round(width * total / window) for total in accumulate((tokens[part] for part in PARTS), initial=0)]
    bar, legend = Text(), Text()
    for part, (start, end) in zip(PARTS, pairwise(edges), strict=True):
        block, letter, style = PARTS[part]
        glyph = letter if terminal.options.ascii_only else block
        bar.append(glyph * (end - start), style)
        if tokens[part]:
            legend.append(glyph, style).append(f" {part} {tokens[part]:,}  ")
    head = f"{tokens['prompt']:,} of {window:,} tokens ({report['counting']}), from {tokens['original']:,}"
    return Group(Text(head, "bold"), bar, legend, Text())


def changes(report: Report) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")

    def row(label: str, text: str) -> None:
        table.add_row(label, Text(printable(text)))

    for run in report["messages"]:
        span = f"message {run['first']}" if run["first"] == run["last"] else f"messages {run['first']}-{run['last']}"
        row(run["fate"], span + (f": {run['reason']}" if run["reason"] else ""))
    for fate in ("brief", "left_out"):
        if names := [tool["name"] for tool in report["tools"] if tool["fate"] == fate]:
            row(f"tools {fate.replace('_', ' ')}", ", ".join(names))
    for note in report["notes"]:
        row("rule" if note["rule"] else note["kind"], f"{note['text']} {note['sources']}")
    for note in report["notes_retired"]:
        row("retired", f"{note['text']} {note['sources']}")
    if report["notes_left_out"]:
        row("left out", f"{report['notes_left_out']} weaker notes, for lack of room")
    for label in ("repair", "warning"):
        for line in report[f"{label}s"]:
            row(label, line)
    return table
