"""What the adapters share: the trip of a framework's messages through `fit` and back.

An adapter reads each message into an OpenAI-style dict that carries the original along in a field
of its own. `fit` lets unknown fields survive, so whatever it left alone goes back as the original.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypedDict, TypeVar

from windowseat import fit
from windowseat.conversation import Json
from windowseat.fitting import Budget, Report, summary
from windowseat.integrations._cuts import CutDetector, Sent
from windowseat.tokens import Meter
from windowseat.wire.fields import expect

T = TypeVar("T")

log = logging.getLogger("windowseat")

ORIGINAL = "windowseat_original"
FIXED = "(fixed tools)"


@contextmanager
def needs(extra: str, requirement: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        advice = f'This adapter needs Windowseat\'s extra "{extra}". Install it with: pip install "{requirement}"'
        raise ImportError(advice, name=error.name) from error


@dataclass(frozen=True, eq=False, repr=False)
class _Original:
    """A framework's own value, carried through fitting uncopied, with the JSON that it was read as."""

    value: Any
    read_as: Json

    def __deepcopy__(self, _: object) -> Self:
        return self


def carrying(value: object, **fields: Any) -> Json:
    return fields | {ORIGINAL: _Original(value, fields)}


def original(carrier: Json) -> Any:
    """None for what `fit` made."""
    return carrier[ORIGINAL].value if ORIGINAL in carrier else None


def text(value: object, said: str) -> Json:
    return carrying(value, type="text", text=said)


def attachment(value: object) -> Json:
    """Anything that is not text. It is never shortened, and counts as an image does."""
    return carrying(value, type="attachment")


def call(value: object, id: str, name: str, arguments: object) -> Json:
    return carrying(value, id=id, type="function", function={"name": name, "arguments": arguments})


def tool(name: str, description: str | None, parameters: Json) -> Json:
    return {"type": "function", "function": {"name": name, "description": description or "", "parameters": parameters}}


def content(message: Json, write_text: Callable[[str], Any]) -> str | list[Any]:
    """One string where that loses nothing. Otherwise the parts, the unchanged ones as their originals."""
    parts: str | list[Json] = message.get("content") or ""
    if isinstance(parts, str):
        return parts
    if all(isinstance(original(part), str | None) for part in parts):
        return "".join(part["text"] for part in parts)
    return [original(part) or write_text(part["text"]) for part in parts]


class Options(TypedDict, total=False):
    """The keyword arguments that every integration takes."""

    max_tokens: int | None
    thinking: bool
    counter: Callable[[str], int] | None
    on_report: Callable[[Report], object] | None
    notice_cuts: bool


@dataclass(frozen=True)
class Changes:
    """What fitting made of a request: its messages, and the tools that were shortened or left out."""

    messages: list[Json]
    briefs: dict[str, Json]  # by the tool's name
    left_out: set[str]

    @property
    def system(self) -> Json | None:
        return self.messages[0] if self.messages[0]["role"] == "system" else None

    def written(self, rewrite: Callable[[Json], Iterable[T]], with_system: bool = False) -> list[T]:
        """Each message was read from a list of the framework's objects, and becomes such a list again."""
        messages = self.messages[1:] if self.system and not with_system else self.messages
        return [item for entry in messages for item in (original(entry) if _is_as_read(entry) else rewrite(entry))]


@dataclass(frozen=True)
class Fitter:
    """Fits a framework's requests into one window, with fixed options."""

    window: int
    max_tokens: int | None = None
    thinking: bool = False
    counter: Callable[[str], int] | None = None
    on_report: Callable[[Report], object] | None = None
    notice_cuts: bool = True

    def __post_init__(self) -> None:
        Budget(expect(self.window, int, "window"))  # a bad window fails here, not in the middle of a run

    def __call__(
        self, messages: list[Json], tools: Sequence[Json], fixed: Sequence[Json]
    ) -> tuple[Changes | None, Sent]:
        """There are no changes if the request fits as it is.

        The `fixed` tools arrive whole, whatever we decide. They are counted as one forced tool,
        which has no brief form and is never left out.
        """
        bundle = {"type": "function", "function": {"name": FIXED, "tools": fixed}} if fixed else None
        fitted = fit(
            messages,
            window=self.window,
            tools=[*tools, bundle] if bundle else tools,
            tool_choice=bundle,
            max_tokens=self.max_tokens,
            thinking=self.thinking,
            counter=self.counter,
        )
        report = fitted.report
        fates = {entry["name"]: entry["fate"] for entry in report["tools"]}
        saved_by_joining = Meter.message_frame * (len(messages) - len(fitted.messages))
        fits = not report["stages"] and saved_by_joining <= report["tokens"]["free"]
        kept = [{"name": entry["function"]["name"], "fate": "kept", "reason": None} for entry in fixed]
        repairs = [] if fits else report["repairs"]
        self._tell(report | {"tools": report["tools"][: len(tools)] + kept, "repairs": repairs})
        sent = Sent(fitted.messages, fitted.tools or (), report["tokens"]["prompt"], fitted.max_tokens)
        if fits:
            return None, sent
        functions = (entry["function"] for entry in fitted.tools or ())
        briefs = {function["name"]: function for function in functions if fates[function["name"]] == "brief"}
        return Changes(fitted.messages, briefs, {name for name, fate in fates.items() if fate == "left_out"}), sent

    def check(self, sent: Sent, model: str | None, counted: int) -> None:
        """Raises if the reply's count of its prompt shows that the server cut it."""
        if self.notice_cuts:
            self._cuts.check(sent, model, counted)

    @cached_property
    def _cuts(self) -> CutDetector:
        return CutDetector(self.window)

    def _tell(self, report: Report) -> None:
        log.info("%s", summary(report))
        if self.on_report:
            self.on_report(report)


def _is_as_read(message: Json) -> bool:
    return ORIGINAL in message and message == message[ORIGINAL].read_as | {ORIGINAL: message[ORIGINAL]}
