"""What a model server does by itself with a chat that is too long. Here only to be compared with."""

from bisect import bisect_right
from itertools import accumulate

from windowseat.fitting.plan import Desk


def plain_cut(desk: Desk) -> int:
    """The first message kept in Ollama's way: the system prompt, the tools, and the newest messages that fit."""
    frame = sum(desk.usage(desk.untouched()).values()) - sum(desk.sizes)
    fitting = bisect_right(list(accumulate(reversed(desk.sizes))), desk.budget.window - frame)
    return len(desk.messages) - max(fitting, 1)
