"""Applies the think filter to a reply."""

from dataclasses import replace

from windowseat.backends.upstream import Parts
from windowseat.conversation import ChatRequest, End
from windowseat.wire.think import ThinkFilter


async def split_reasoning(parts: Parts, request: ChatRequest, opened: bool, drop: bool) -> Parts:
    """The reply with its reasoning apart, or dropped. `opened` says that the prompt ends in the opening tag."""
    splitter = ThinkFilter(opened)
    has_text = False
    is_literal = request.format or request.extra.get("suffix")  # in JSON, or in the middle of a file, a tag is text
    async for part in parts:
        if isinstance(part, End):
            delta = splitter.finish()
        elif is_literal or part.native:
            delta = part
        else:
            if part.reasoning and not has_text:  # the server parts them itself, so no closing tag will come
                splitter = ThinkFilter()
            has_text = has_text or bool(part.text)
            split = splitter.feed(part.text)
            delta = replace(part, text=split.text, reasoning=part.reasoning + split.reasoning)
        if drop:
            delta = replace(delta, reasoning="", native=(), extra={})
        if delta:
            yield delta
        if isinstance(part, End):
            yield part
