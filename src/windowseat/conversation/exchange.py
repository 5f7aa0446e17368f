"""A request as it arrives, the prompt that it becomes, and the reply's parts."""

from dataclasses import dataclass, field

from windowseat.conversation.messages import Call, Json, Message, Tool
from windowseat.conversation.order import Conversation


@dataclass(frozen=True)
class ChatRequest:
    model: str
    conversation: Conversation
    stream: bool = False
    window: int | None = None
    max_tokens: int | None = None
    think: bool | str | None = None  # on, off or an effort; None leaves it to the model
    format: Json | str | None = None  # a JSON schema, or "json"
    options: Json = field(default_factory=dict)
    extra: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Prompt:
    """What the model gets to read."""

    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()


@dataclass(frozen=True)
class Delta:
    text: str = ""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    logprobs: tuple[Json, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.text or self.reasoning or self.calls or self.logprobs)

    @classmethod
    def joined(cls, deltas: list["Delta"]) -> "Delta":
        return cls(
            "".join(delta.text for delta in deltas),
            "".join(delta.reasoning for delta in deltas),
            tuple(call for delta in deltas for call in delta.calls),
            tuple(entry for delta in deltas for entry in delta.logprobs),
        )


@dataclass(frozen=True)
class End:
    reason: str
    prompt_tokens: int
    reply_tokens: int
    extra: Json = field(default_factory=dict)
