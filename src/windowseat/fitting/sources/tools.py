"""The caller's tools. Each is shown whole or in brief, or left out if the chat is unlikely to need it."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

from windowseat.conversation import Conversation, Tool, compact
from windowseat.fitting.excerpt import documents_in
from windowseat.fitting.focus import by_rarity, rarity
from windowseat.fitting.plan import FitInput
from windowseat.language import sentences, terms
from windowseat.packing import Candidate, Priority, Sizes, pack
from windowseat.tuning import TUNING

FRAME, WHOLE = "the frame of the tools", "all tools in full"
PROSE = {"description", "title", "examples", "example", "$comment", "$schema"}
BY_NAME = {"properties", "patternProperties", "$defs", "definitions"}  # their keys are the author's, not keywords
LITERAL = {"enum", "const", "default", "required"}
LONGEST_DESCRIPTION = 100
RECENT_CALLS = 4
MESSAGES_READ = 12
FADING = 0.7
IDLE_TURNS = 4  # without a call
CLEAR_MATCH, MOST_NAMED = 0.5, 4


def candidates(inputs: FitInput) -> Iterator[Candidate[object]]:
    """All are in brief or none is, so that the list seldom changes. A request that offers tools never gets none."""
    conversation, meter, budget = inputs.conversation, inputs.meter, inputs.budget
    if not conversation.tools:
        return
    scores, is_idle = _relevance(conversation), _are_idle(conversation)
    needed = asked_for(conversation) & scores.keys() or {max(scores, key=scores.__getitem__)}
    briefs = [
        Candidate(
            ("tool", tool.name),
            meter.tool(brief(tool)),
            scores[tool.name],
            Priority.REQUIRED if tool.name in needed else Priority.TOOL,
            needs={FRAME: meter.tools_frame},
        )
        for tool in conversation.tools
    ]
    yield from pack(briefs, budget.share(TUNING.idle_tools_share if is_idle else TUNING.tools_share))
    whole: Sizes = {FRAME: meter.tools_frame, **{("tool", tool.name): meter.tool(tool) for tool in conversation.tools}}
    if sum(whole.values()) <= budget.share(TUNING.idle_tools_share):
        yield Candidate(WHOLE, 0, -1, Priority.TOOL, whole)
    elif not is_idle:
        yield Candidate(WHOLE, 0, TUNING.whole_tools, needs=whole)


def chosen(inputs: FitInput, sizes: Sizes) -> tuple[Tool, ...]:
    """In the caller's order."""
    tools = inputs.conversation.tools
    return tools if WHOLE in sizes else tuple(brief(tool) for tool in tools if ("tool", tool.name) in sizes)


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


def _indispensable(conversation: Conversation) -> set[str]:
    """The forced tool and the ones used last."""
    called = [call.name for message in conversation.messages[-2 * MESSAGES_READ :] for call in message.calls]
    recent = list(dict.fromkeys(reversed(called)))[:RECENT_CALLS]
    return {*recent, *filter(None, [conversation.forced_tool])}


def _relevance(conversation: Conversation) -> dict[str, float]:
    """How well each tool matches the latest talk. "Yes, do it" says nothing, so earlier messages count too."""
    talk = (m.own_text for m in reversed(conversation.messages) if m.role != "tool" and m.own_text)
    latest = conversation.messages[conversation.turns[-1]].own_text
    weights: dict[str, float] = {}
    for age, text in enumerate([latest, *islice(talk, MESSAGES_READ)]):
        weights = dict.fromkeys(terms(text), FADING**age) | weights
    return _matches({tool.name: compact(tool.function) for tool in conversation.tools}, weights)


def _are_idle(conversation: Conversation) -> bool:
    """A front end may offer dozens of tools to a chat that never calls one."""
    recent = conversation.messages[-2 * MESSAGES_READ :]
    is_chat = len(conversation.turns) >= IDLE_TURNS or documents_in(conversation.messages[-1]) is not None
    return is_chat and not any(message.calls for message in recent)


def asked_for(conversation: Conversation) -> set[str]:
    """The tools that the next step clearly needs."""
    if _are_idle(conversation):
        return _indispensable(conversation) | _named(conversation)
    scores = _relevance(conversation)
    best = max(scores, key=scores.__getitem__)
    return _indispensable(conversation) | ({best} if scores[best] >= FADING**3 else set())


def _named(conversation: Conversation) -> set[str]:
    """Any talk shares a word with some tool, so here much of the latest message must be about what one is for."""
    asked = terms(conversation.messages[conversation.turns[-1]].own_text)
    purposes = {tool.name: f"{tool.name} {brief(tool).function.get('description')}" for tool in conversation.tools}
    scores = _matches(purposes, {term: 1 for term in asked if not term.isdigit()})
    ranked = sorted(scores, key=lambda name: -scores[name])[:MOST_NAMED]
    return {name for name in ranked if scores[name] >= CLEAR_MATCH * math.sqrt(len(asked) or 1)}


def _matches(texts: dict[str, str], weights: dict[str, float]) -> dict[str, float]:
    """Each tool's score. A word that no other tool has counts its full weight, and double in the tool's name."""
    matches = [
        {term: weights[term] * (2 if term in terms(name) else 1) for term in terms(text) & weights.keys()}
        for name, text in texts.items()
    ]
    scores = by_rarity(matches, len(texts))
    return {name: score / rarity(1, len(texts)) for name, score in zip(texts, scores, strict=True)}
