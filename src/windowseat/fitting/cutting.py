"""Cuts one message to the size that the packer gave it."""

from dataclasses import replace

from windowseat.fitting.excerpt import excerpted
from windowseat.fitting.focus import Focus
from windowseat.fitting.plan import FitInput, Shortened
from windowseat.fitting.shorten import shorten_message

EXCERPTED = "it is larger than the window, so it was cut to its question and the passages that this needs"
JOINED = "it could never fit whole"
NEWEST = "it would leave no room for the rest"
OLDER = "it has been answered, so it gives way to newer messages"


def cut_to(inputs: FitInput, at: int, limit: int, focus: Focus) -> Shortened:
    """`limit` is for its text and the arguments of its calls."""
    message, count = inputs.messages[at], inputs.meter.text
    if at != inputs.latest:
        short = shorten_message(message, limit, count, focus)
        reason = NEWEST if at >= inputs.conversation.steps[-1] else OLDER
    elif inputs.budget.excerpts:
        previous = inputs.messages[inputs.opener(max(at - 1, 0))]
        short = excerpted(message, previous.own_text, limit, count)
        reason = EXCERPTED
    else:  # a client that kept a refused message has it joined to the next
        refused = replace(message, parts=message.parts[: message.last_from])
        own = replace(message, parts=message.parts[message.last_from :])
        head = shorten_message(refused, limit - count(own.text), count, focus)
        short = replace(message, parts=head.parts + own.parts)
        reason = JOINED
    return Shortened(short.parts, tuple(call.arguments for call in short.calls), inputs.size_of(short, at), reason)
