"""A request as it arrives, the prompt that it becomes, and the reply's parts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from windowseat.conversation.messages import Call, Json, Message, Tool
from windowseat.conversation.order import Conversation

Dialect = Literal["ollama", "openai", "responses", "anthropic"]


@dataclass(frozen=True)
class ChatRequest:
    """What a caller asks for, whichever protocol it came in."""

    model: str
    conversation: Conversation
    stream: bool = False
    window: int | None = None
    max_tokens: int | None = None
    think: bool | str | None = None  # on, off or an effort; None leaves it to the model
    format: Json | str | None = None  # a JSON schema, or "json"
    must_call: bool = False  # the reply must be a tool call
    one_call: bool = False  # and no more than one
    only_warms: bool = False  # the caller wants the prompt cached, and no reply
    options: Json = field(default_factory=dict)  # sampling, by Ollama's names
    extra: Json = field(default_factory=dict)  # means something only in its dialect
    dialect: Dialect = "ollama"
    native_tools: Mapping[str, Json] = field(default_factory=dict)  # as the caller gave them, by the model's name
    warnings: tuple[str, ...] = ()  # what was left out in reading or translating it, for the report

    @property
    def unloads(self) -> bool:
        """Whether Ollama is to let go of the model once it has answered."""
        return str(self.extra.get("keep_alive")) in ("0", "0.0", "0s", "0m")


@dataclass(frozen=True)
class Prompt:
    """What the model gets to read."""

    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()

    @property
    def is_prefilled(self) -> bool:
        """Whether the model is to go on with an answer that the caller began."""
        return self.messages[-1].role == "assistant"


@dataclass(frozen=True)
class Delta:
    """A piece of a reply, or several pieces joined."""

    text: str = ""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    logprobs: tuple[Json, ...] = ()
    # These two are for a caller who speaks the server's protocol, and may have to send back what we cannot read.
    native: tuple[Json, ...] = ()  # the server's own events, to be passed on in place of the fields above
    extra: Json = field(default_factory=dict)  # more fields of the message

    def __bool__(self) -> bool:
        return bool(self.text or self.reasoning or self.calls or self.logprobs or self.native or self.extra)

    @classmethod
    def joined(cls, deltas: list["Delta"]) -> "Delta":
        return cls(
            "".join(delta.text for delta in deltas),
            "".join(delta.reasoning for delta in deltas),
            tuple(call for delta in deltas for call in delta.calls),
            tuple(entry for delta in deltas for entry in delta.logprobs),
            tuple(event for delta in deltas for event in delta.native),
            added_up(delta.extra for delta in deltas),
        )


def added_up(pieces: Iterable[Json]) -> Json:
    """An object from the pieces that a stream sends: strings and lists go on, and objects merge."""
    fields: defaultdict[str, list[Any]] = defaultdict(list)
    for piece in pieces:
        for key, value in piece.items():
            fields[key].append(value)
    return {key: _added_values([v for v in values if type(v) is type(values[-1])]) for key, values in fields.items()}


def _added_values(values: list[Any]) -> Any:
    match values[-1]:
        case str():
            return "".join(values)
        case list():
            return [entry for value in values for entry in value]
        case dict():
            return added_up(values)
    return values[-1]


@dataclass(frozen=True)
class End:
    """The last part of a reply: why it ended, and what it cost."""

    reason: str  # "stop", "length" or "filtered"
    prompt_tokens: int
    reply_tokens: int
    extra: Json = field(default_factory=dict)
    stop_sequence: str | None = None  # the one that ended it, if the server tells
    cached_tokens: int = 0  # of the prompt's, those read from the server's cache
    cache_write_tokens: int = 0  # and those written to it, where that is billed
    reasoning_tokens: int = 0  # of the reply's
