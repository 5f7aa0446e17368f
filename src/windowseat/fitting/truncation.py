"""What a model server does by itself with a chat that is too long. Here only to be compared with."""

from windowseat.fitting.plan import FitInput


def plain_cut(inputs: FitInput) -> int:
    """The first message kept in Ollama's way: the system prompt, the tools, and the newest messages that fit."""
    cut, tokens = 0, inputs.tokens(inputs.untouched())
    while tokens > inputs.budget.window and cut < len(inputs.messages) - 1:
        tokens -= inputs.size(cut)
        cut += 1
    return cut
