"""Applies the think filter to a reply."""

from collections.abc import AsyncIterator
from dataclasses import replace

from windowseat.conversation import Delta, End
from windowseat.engine.fitted import FittedRequest
from windowseat.wire.think import ThinkFilter


async def part_reasoning(
    parts: AsyncIterator[Delta | End], turn: FittedRequest, drop: bool
) -> AsyncIterator[Delta | End]:
    splitter = ThinkFilter(turn.measure.opens_think)
    async for part in parts:
        if isinstance(part, End):
            delta = splitter.finish()
        elif turn.request.format:  # the grammar allows only JSON, so a tag is part of a string
            delta = part
        else:
            split = splitter.feed(part.text)
            delta = replace(part, text=split.text, reasoning=part.reasoning + split.reasoning)
        if delta := replace(delta, reasoning="", sealed=()) if drop else delta:
            yield delta
        if isinstance(part, End):
            yield part
