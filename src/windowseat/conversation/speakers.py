"""Who is speaking, where several characters share the assistant's role and each message opens with a name."""

import re
from collections.abc import Collection

from windowseat.conversation.messages import Text
from windowseat.conversation.order import Conversation
from windowseat.memo import memoized

NAMED = re.compile(r"^(\w[^\n:：.!?*\"]{0,39})[:：] ", re.MULTILINE)
LATEST = 8  # messages, which tell a group from a reply that happens to open with "Note:"
SEARCHED = 400  # messages


def cast_of(conversation: Conversation) -> frozenset[str]:
    """The characters of a group chat. Any other chat has none."""
    latest = [message for message in conversation.messages[-LATEST:] if message.role == "assistant"]
    if not all(_opening_name(message.text) for message in latest):
        return frozenset()
    parts = (
        part for message in conversation.messages[-SEARCHED:] if message.role == "assistant" for part in message.parts
    )
    names = frozenset(_opening_name(part.text) for part in parts if isinstance(part, Text)) - {""}
    return names if len(names) > 1 else frozenset()


@memoized
def _opening_name(text: str) -> str:
    found = NAMED.match(text)
    return found[1] if found else ""


def speaker_at(text: str, start: int, cast: Collection[str]) -> str:
    """Of the words that begin at `start` in a reply. Empty if they open with the name themselves."""
    before = [found for found in NAMED.finditer(text) if found.start() <= start and found[1] in cast] if cast else []
    return before[-1][1] if before and before[-1].start() < start else ""
