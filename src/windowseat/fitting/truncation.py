"""What a model server does by itself with a chat that is too long. Here only to be compared with."""

from bisect import bisect_right
from itertools import accumulate

from windowseat.fitting.plan import FitInput


def plain_cut(inputs: FitInput) -> int:
    """The first message kept in Ollama's way: the system prompt, the tools, and the newest messages that fit."""
    frame = sum(inputs.usage(inputs.untouched()).values()) - sum(inputs.sizes)
    fitting = bisect_right(list(accumulate(reversed(inputs.sizes))), inputs.budget.window - frame)
    return len(inputs.messages) - max(fitting, 1)
