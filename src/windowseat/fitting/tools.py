"""Brief forms of tools, and which tools the chat is likely to need."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from windowseat.conversation import Conversation, Tool, compact
from windowseat.language import sentences, terms

PROSE = {"description", "title", "examples", "example", "$comment", "$schema"}
BY_NAME = {"properties", "patternProperties", "$defs", "definitions"}  # their keys are the author's, not keywords
LITERAL = {"enum", "const", "default", "required"}
LONGEST_DESCRIPTION = 100
RECENT_CALLS = 4
MESSAGES_READ = 12
FADING = 0.7


def brief(tool: Tool) -> Tool:
    """Names, parameters, types and enums, and the description's first sentence."""
    function = dict(tool.function)
    if isinstance(description := function.get("description"), str) and description.strip():
        first = sentences(description)[0]
        clipped = first[:LONGEST_DESCRIPTION].rsplit(" ", 1)[0] + "…"
        function["description"] = first if len(first) <= LONGEST_DESCRIPTION else clipped
    if "parameters" in function:
        function["parameters"] = _bare(function["parameters"])
    return Tool(tool.name, tool.wire | {"function": function} if "function" in tool.wire else function)


def _bare(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_bare(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    bare = {}
    for key, value in schema.items():
        if key in BY_NAME and isinstance(value, dict):
            bare[key] = {name: _bare(item) for name, item in value.items()}
        elif key not in PROSE:
            bare[key] = value if key in LITERAL else _bare(value)
    return bare


def indispensable(conversation: Conversation) -> set[str]:
    """The forced tool and the ones used last."""
    called = [call.name for message in conversation.messages[-2 * MESSAGES_READ :] for call in message.calls]
    recent = list(dict.fromkeys(reversed(called)))[:RECENT_CALLS]
    return {*recent, *filter(None, [conversation.forced_tool])}


def relevance(conversation: Conversation) -> dict[str, float]:
    """How well each tool matches the latest talk. "Yes, do it" says nothing, so earlier messages count too."""
    talk = [message.text for message in conversation.messages if message.role != "tool" and message.text]
    latest = conversation.messages[conversation.turns[-1]].text
    weights: dict[str, float] = {}
    for age, text in enumerate([latest, *reversed(talk[-MESSAGES_READ:])]):
        weights = dict.fromkeys(terms(text), FADING**age) | weights
    return _matches(conversation.tools, weights)


def asked_for(conversation: Conversation) -> set[str]:
    """The tools that the next step clearly needs."""
    scores = relevance(conversation)
    best = max(scores, key=scores.__getitem__)
    return indispensable(conversation) | ({best} if scores[best] >= FADING**3 else set())


def _matches(tools: Sequence[Tool], weights: dict[str, float]) -> dict[str, float]:
    described = {tool.name: terms(compact(tool.function)) for tool in tools}
    frequency = Counter(term for found in described.values() for term in found)
    rarity = {term: 1 - math.log(count) / math.log(len(tools) + 1) for term, count in frequency.items()}
    return {
        name: math.fsum(weights[term] * rarity[term] * (1 + (term in terms(name))) for term in found & weights.keys())
        for name, found in described.items()
    }
