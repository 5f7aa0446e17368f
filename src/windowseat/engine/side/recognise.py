"""Tells a side request from a turn of the chat, by its wording and its shape."""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from windowseat.conversation import ChatRequest
from windowseat.engine.side.features import features

# Log-odds. A person's message that is taken for a side request goes without memory, so even odds are not enough.
THRESHOLD = 1.0
FORMAT_DEMANDED = 0.5
TINY_REPLY = 0.5
TOOLS_OFFERED = -2.0
TINY = 128  # tokens


def is_side_request(request: ChatRequest) -> bool:
    return log_odds(request, _trained_weights()) >= THRESHOLD


def log_odds(request: ChatRequest, weights: Mapping[str, float]) -> float:
    """The log-odds of a side request, by its likeliest instruction. The weight with the empty name is the bias."""
    conversation = request.conversation
    scores = (sum(weights.get(name, 0) * value for name, value in found.items()) for _, found in features(conversation))
    total = weights[""] + max(scores, default=float("-inf"))
    if request.format:
        total += FORMAT_DEMANDED
    if request.max_tokens and request.max_tokens <= TINY:
        total += TINY_REPLY
    if conversation.tools and len(conversation.messages) == 1:  # an agent's first step
        total += TOOLS_OFFERED
    return total


@cache
def _trained_weights() -> dict[str, float]:
    return dict(json.loads(files(__package__).joinpath("weights.json").read_text("utf-8")))
