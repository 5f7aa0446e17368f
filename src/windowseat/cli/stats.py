"""`windowseat stats`"""

import asyncio
import json
from collections.abc import Iterator

from rich.table import Table

from windowseat.cli.options import AsJson, Flags, with_settings
from windowseat.cli.terminal import console
from windowseat.conversation import Json
from windowseat.errors import InvalidRequest

DAYS_SHOWN = 14
TROUBLES = {"refused": "refused", "failed": "failed", "broken": "broken off", "cancelled": "given up by the client"}
NOTHING_YET = "No request has been counted in {}. The totals reach the disk once the proxy has had one with a user."


@with_settings("data_dir")
def stats(flags: Flags, as_json: AsJson = False) -> None:
    """Show what the proxy has saved, and what went wrong."""
    from windowseat.settings import load_settings
    from windowseat.store.stats import Stats

    settings = load_settings(**flags)
    if "data_dir" in settings.model_fields_set and not settings.data_dir.is_dir():
        raise InvalidRequest(f"There is no folder {settings.data_dir}. Give the --data-dir that the proxy runs with.")
    totals = Stats(settings.data_dir)
    figures = asyncio.run(totals.read())
    if as_json:
        print(json.dumps(figures, indent=2))
    elif figures["days"]:
        _print(figures["days"], figures["total"])
    else:
        console().print(NOTHING_YET.format(totals.path.parent), soft_wrap=True)


def _print(days: list[Json], total: Json) -> None:
    out = console()
    out.print(f"Requests since {days[0]['day']}: {total['requests']:,}")
    for title, lines in (("Saved", _saved(total)), ("Went wrong", _went_wrong(total))):
        out.print(f"\n{title}", style="bold")
        out.print("\n".join(f"  {line}" for line in lines) or "  Nothing", soft_wrap=True)

    table = Table("Day", box=None, pad_edge=False)
    for heading in ("Requests", "Too long", "Cached", "Mean wait", "Went wrong"):
        table.add_column(heading, justify="right")
    for day in days[-DAYS_SHOWN:]:
        wait = f"{day['wait_ms'] / 1000 / day['answered']:.1f} s" if day["answered"] else "-"
        wrong = sum(day["states"].get(state, 0) for state in TROUBLES)
        table.add_row(day["day"], f"{day['requests']:,}", f"{day['too_long']:,}", _cached(day), wait, f"{wrong:,}")
    out.print()
    out.print(table)


def _saved(total: Json) -> Iterator[str]:
    tokens = total["tokens"]
    if total["answered"]:
        yield f"Requests that were too long for the window, and were fitted: {total['too_long']:,}"
        yield f"Requests that were given memories: {total['remembered']:,}"
        yield f"Tokens that clients sent: {tokens['original']:,}. The model was sent {tokens['prompt']:,}."
        yield f"Of those, the server had cached: {tokens['cached']:,} ({_cached(total)})"


def _went_wrong(total: Json) -> Iterator[str]:
    for state, words in TROUBLES.items():
        if state in total["states"]:
            yield f"Requests {words}: {total['states'][state]:,}"
    for group, words in (("errors", "Errors"), ("slow", "Waits of two seconds or more, by their main cause")):
        if counts := sorted(total[group].items(), key=lambda entry: -entry[1]):
            yield f"{words}: " + ", ".join(f"{name} {count:,}" for name, count in counts)
    if total["warned"]:
        yield f"Replies with a warning in their report: {total['warned']:,}"


def _cached(figures: Json) -> str:
    tokens = figures["tokens"]
    return f"{tokens['cached'] / tokens['prompt']:.0%}" if tokens["prompt"] else "-"
