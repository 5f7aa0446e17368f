"""How the model reads what is remembered: quoted, under its date."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from windowseat.evidence import UNDATED, Quote, Today, in_runs
from windowseat.language.secrets import MASKED
from windowseat.statements.split import RECALL_LEAD

MEMORY_HEAD, MEMORY_FOOT = "<memory>\nQuoted from what the user told you before, oldest first:", "</memory>"
RECALL_HEAD, RECALL_FOOT = "<recalled>", "</recalled>"
RECALL_TITLE = "Quoted from earlier talk, newest day first:"  # the smallest models answer from what they read first

# Control tokens look like <|im_end|> or <start_of_turn> in every family, and so does our own </notes>.
# In square brackets there are only Mistral's, such as [INST] and [TOOL_CALLS], GLM's and Ollama's mark for an image.
TAG_OPENING = re.compile(
    r"<(?=[^\s<>]{1,64}>|[|｜/])"
    r"|\[(?=/?(?:[A-Z]+(?:_[A-Z]+)+|INST|IMG|ARGS|THINK|PREFIX|MIDDLE|SUFFIX|AUDIO|TRANSCRIBE|[gs]?MASK|img-\d+)\])"
)


@dataclass(frozen=True)
class Recalled:
    """What stands before one message of the user's."""

    quotes: tuple[Quote, ...] = ()  # in runs
    today: Today | None = None
    notices: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.quotes or self.today or self.notices)

    def lines(self, with_lead: bool) -> list[str]:
        """Each with its line break."""
        if not self:
            return []
        lines = [RECALL_HEAD]
        if self.quotes:
            yesterday = self.today.yesterday if self.today else ""
            lines += [RECALL_TITLE, *dated_lines(self.quotes, newest_first=True, yesterday=yesterday)]
        if self.today:
            lines.append(f"Today is {self.today.weekday}, {self.today.date}.")
        lines += [*self.notices, f"{RECALL_FOOT}\n"]
        if self.quotes and with_lead:
            lines.append(RECALL_LEAD)
        return [f"{line}\n" for line in lines]


@lru_cache(maxsize=8)  # each plan that is weighed asks for it
def memory_block(quotes: tuple[Quote, ...]) -> str:
    return "\n".join([MEMORY_HEAD, *dated_lines(quotes), MEMORY_FOOT]) if quotes else ""


def dated_lines(quotes: Sequence[Quote], newest_first: bool = False, yesterday: str = "") -> list[str]:
    """What binds the model comes first, and then each day's quotes under their date."""
    runs = in_runs(quotes)
    lines = [line_of(run) for run in runs if run.label]
    dated = [run for run in runs if not run.label]
    days = [(date, list(of_the_day)) for date, of_the_day in groupby(dated, key=lambda run: run.date)]
    for date, of_the_day in reversed(days) if newest_first else days:
        lines += [date_line(date, yesterday), *map(line_of, of_the_day)]
    return lines


def date_line(date: str, yesterday: str = "") -> str:
    if date == UNDATED:
        return "Undated:"
    return f"On {date} (yesterday):" if date == yesterday else f"On {date}:"


def when_said(date: str) -> str:
    return f"({date})" if date == UNDATED else f"(said {date})"


def line_of(run: Quote) -> str:
    ending = "" if any(map(str.isalnum, run.joint)) else run.joint.rstrip(",;、， \n")  # such as an emoji
    text, name = quote((run.text + ending).removeprefix(f"{run.name}: ")), quote(run.name)
    if run.label:
        name = name or ("" if run.speaker == "user" else f"said by the {run.speaker}")
        return f'- {run.label}{name and f", {name}"}: "{text}" {when_said(run.date)}'
    hour = f" at {run.hour}" if run.hour else ""
    correction = " (no longer true, the user corrected it)" if run.is_corrected else ""
    return f'{name or run.speaker}{hour}{correction}: "{text}"'


def quote(text: str) -> str:
    """One line that can neither close its block nor be read as a control token."""
    return defused(MASKED.sub("[withheld]", " ".join(text.split())))


def defused(text: str) -> str:
    return TAG_OPENING.sub(r"\g<0> ", text)
