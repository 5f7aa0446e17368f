"""Adds up what a prompt costs, piece by piece, so that a plan can be weighed without rendering it."""

import base64
import io
import wave
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import imagesize  # type: ignore[import-untyped]

from windowseat.conversation import Attachment, Message, Tool, compact

Count = Callable[[str], int]
Counting = Literal["exact", "estimate", "custom"]

LEFT_OUT = 14  # tokens, for the line that takes the place of a part
AUDIO_RATE = 32  # tokens a second, which no common model exceeds
COMPRESSED_AUDIO = 8000  # bytes a second
HUGE = 4_000_000  # characters
SAMPLES = 100
SAMPLE = 4_000  # characters


def by_sample(count: Count, text: str) -> int:
    """A text far beyond any local window would take minutes and gigabytes to count, only to be shortened."""
    if len(text) <= HUGE:
        return count(text)
    sample = "".join(text[at : at + SAMPLE] for at in range(0, len(text), len(text) // SAMPLES))
    return count(sample) * len(text) // len(sample)


@dataclass(frozen=True)
class ImageCost:
    """The tokens that an image takes, by its resolution."""

    least: int = 1024
    most: int = 1024
    pixels_per_token: int = 28 * 28

    def __call__(self, attachment: Attachment) -> int:
        if self.least == self.most:
            return self.most
        try:
            width, height = imagesize.get(io.BytesIO(base64.b64decode(attachment.source.rpartition(",")[2])))
        except ValueError:
            return self.most
        return self.most if width < 0 else min(max(width * height // self.pixels_per_token, self.least), self.most)


def _audio_cost(attachment: Attachment) -> int:
    try:
        with wave.open(io.BytesIO(base64.b64decode(attachment.wire["input_audio"]["data"]))) as sound:
            seconds: int = sound.getnframes() // sound.getframerate()
    except (ValueError, LookupError, TypeError, ArithmeticError, EOFError, RuntimeError, wave.Error):
        seconds = len(attachment.source) * 3 // 4 // COMPRESSED_AUDIO
    return AUDIO_RATE * (1 + seconds)


@dataclass(frozen=True)
class Meter:
    """Counts messages and tools. The default frames are as large as those of the wordiest common templates."""

    text: Count
    counting: Counting = "estimate"
    image: ImageCost = ImageCost()
    lacks: frozenset[str] = frozenset()  # the senses that the model is known not to have
    prompt_frame: int = 32
    message_frame: int = 6
    call_frame: int = 20
    tools_frame: int = 100
    tool_frame: int = 12
    reads_reasoning: bool = True  # of the current turn
    reads_old_reasoning: bool = False

    def message(self, message: Message) -> int:
        tokens = self.message_frame + self.text(message.text)
        for attachment in message.attachments:
            tokens += self.attachment(attachment)
        for call in message.calls:
            tokens += self.call_frame + self.text(call.name + compact(call.arguments))
        return tokens

    def attachment(self, part: Attachment) -> int:
        """A part of an unknown kind is taken to cost as much as an image."""
        if part.sense in self.lacks:
            return LEFT_OUT
        if part.text is not None:
            return self.text(part.text)
        return _audio_cost(part) if part.sense == "audio" else self.image(part)

    def tool(self, tool: Tool) -> int:
        return self.tool_frame + self.text(compact(tool.function))

    def tools(self, tools: Sequence[Tool]) -> int:
        return self.tools_frame + sum(map(self.tool, tools)) if tools else 0
