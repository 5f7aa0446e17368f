"""Tells a side request from a turn of the chat, by its wording and its shape."""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from windowseat.conversation import ChatRequest
from windowseat.engine.side.signs import signs

# Log-odds. A person's message that is taken for a side request goes without memory, so even odds are not enough.
SURE = 1.0
FORMAT_DEMANDED, TINY_REPLY, TOOLS_OFFERED = 0.5, 0.5, -2.0
TINY = 128  # tokens


def is_side_request(request: ChatRequest) -> bool:
    return odds(request, _fitted()) >= SURE


def odds(request: ChatRequest, weights: Mapping[str, float]) -> float:
    """As a logarithm. The weight of the empty sign is the bias."""
    conversation = request.conversation
    wordings = (sum(weights.get(sign, 0) * value for sign, value in found.items()) for _, found in signs(conversation))
    return (
        weights[""]
        + max(wordings, default=float("-inf"))
        + FORMAT_DEMANDED * bool(request.format)
        + TINY_REPLY * (0 < (request.max_tokens or 0) <= TINY)
        + TOOLS_OFFERED * bool(conversation.tools and len(conversation.messages) == 1)  # an agent's first step
    )


@cache
def _fitted() -> dict[str, float]:
    return dict(json.loads(files(__package__).joinpath("weights.json").read_text("utf-8")))
