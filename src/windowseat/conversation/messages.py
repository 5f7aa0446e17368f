"""Messages and their parts. All are frozen, and each carries along the fields that we do not know."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

Json = dict[str, Any]
Role = Literal["system", "user", "assistant", "tool"]


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


@dataclass(frozen=True, slots=True)
class Text:
    """A part of a message that is text."""

    text: str
    wire: Json | None = None  # the content part as sent, or None for a plain string
    aside: bool = False  # a system message from mid-chat, riding inside a user message
    pasted: bool = False  # documents that a front end put before the user's words, for this turn only


@dataclass(frozen=True, slots=True)
class Attachment:
    """A part of a message that is not text, such as an image."""

    kind: str  # "image", or the wire's name for a part that we do not know
    source: str  # a URL or bare base64
    wire: Any
    text: str | None = None  # what it says, if it is text in another form

    @property
    def sense(self) -> str | None:
        """What a model needs for it, in the words of Ollama's capabilities and llama.cpp's modalities."""
        return {"image": "vision", "input_audio": "audio"}.get(self.kind)


Part = Text | Attachment


@dataclass(frozen=True, slots=True)
class Call:
    """A model's call of a tool."""

    name: str
    arguments: Json
    id: str = ""
    wire: Json | None = None
    opaque: Json | None = None  # the fields that its server added, and may want back

    @property
    def as_written(self) -> str:
        """The arguments as a model gave them, so that a client can tell when they are malformed."""
        written = self.wire and self.wire["function"].get("arguments")
        return written if written and isinstance(written, str) else compact(self.arguments)

    def with_arguments(self, arguments: Json) -> "Call":
        if arguments == self.arguments or self.wire is None:
            return replace(self, arguments=arguments)
        function = self.wire["function"]
        written = compact(arguments) if isinstance(function.get("arguments"), str) else arguments
        return replace(self, arguments=arguments, wire=self.wire | {"function": function | {"arguments": written}})


@dataclass(frozen=True)
class Tool:
    """A tool that the caller offers to the model."""

    name: str
    wire: Json

    @property
    def function(self) -> Json:
        function: Json = self.wire.get("function", self.wire)
        return function


@dataclass(frozen=True)
class Message:
    """One message, in the same form whichever protocol brought it."""

    role: Role
    parts: tuple[Part, ...] = ()
    calls: tuple[Call, ...] = ()
    answers: Call | None = None  # for a tool result, its call
    reasoning: str = ""
    blocks: tuple[Json, ...] = ()  # a reply's blocks or items as the caller resent them, with their signatures
    sources: tuple[int, ...] = ()  # its places in the caller's list
    extra: Json = field(default_factory=dict)
    last_from: int = 0  # if it was joined from several, where the parts of the last one begin

    @classmethod
    def of(cls, role: Role, text: str) -> Self:
        return cls(role, (Text(text),))

    @classmethod
    def joined(cls, messages: Sequence["Message"]) -> Self:
        """Several messages as one, a blank line apart."""
        parts: list[Part] = []
        last_from = 0
        has_speakers = len({str(m.extra.get("name")) for m in messages if not m.asides}) > 1
        for message in messages:
            last_from = last_from if message.asides else len(parts)
            if parts and message.text:
                parts.append(Text("\n\n"))
            if has_speakers and "name" in message.extra:
                parts.append(Text(f"{message.extra['name']}: "))
            parts += message.parts
        extra = {key: value for message in reversed(messages) for key, value in message.extra.items()}
        return cls(
            messages[0].role,
            tuple(parts),
            calls=tuple(call for message in messages for call in message.calls),
            reasoning="".join(message.reasoning for message in messages),
            blocks=tuple(block for message in messages for block in message.blocks),
            sources=tuple(at for message in messages for at in message.sources),
            extra={key: value for key, value in extra.items() if not (has_speakers and key == "name")},
            last_from=last_from,
        )

    @cached_property
    def text(self) -> str:
        return "".join([part.text for part in self.parts if isinstance(part, Text)])

    @cached_property
    def own_text(self) -> str:
        return "".join([part.text for part in self.parts if isinstance(part, Text) and not (part.aside or part.pasted)])

    @cached_property
    def asides(self) -> list[str]:
        return [part.text for part in self.parts if isinstance(part, Text) and part.aside]

    @cached_property
    def attachments(self) -> list[Attachment]:
        return [part for part in self.parts if isinstance(part, Attachment)]

    @cached_property
    def has_extras(self) -> bool:
        return bool(self.asides or self.attachments or self.extra)

    @cached_property
    def digest(self) -> bytes:
        """Who said what. Asides, reasoning, call ids and outer white space vary between resends, so they stay out."""
        fields = [self.role, self.own_text.strip(), *(attachment.source for attachment in self.attachments)]
        fields += (call.name + json.dumps(call.arguments, sort_keys=True, default=str) for call in self.calls)
        canonical = "v1" + "".join([f"|{len(value)}|{value}" for value in fields])
        return hashlib.sha256(canonical.encode(errors="surrogatepass")).digest()

    def with_text(self, text: str) -> Self:
        """The same message, saying `text`. Asides and attachments stay."""
        asides = (part for aside in self.asides for part in (Text(aside, aside=True), Text("\n\n")))
        return replace(self, parts=(*asides, Text(text), *self.attachments))
