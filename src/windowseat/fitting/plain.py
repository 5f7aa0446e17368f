"""The fit that stands in when the usual one meets a bug.

It keeps the system prompt, the pins, the latest message and the newest whole turns that fit. Any of notes, the
reader, recall and shortening may be what failed, so it goes by sizes alone.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace

from windowseat.errors import ContextOverflow
from windowseat.fitting.budget import LEAST_RESERVE
from windowseat.fitting.plan import FitInput, Plan, Shortened
from windowseat.fitting.sources.timeline import quotes_of
from windowseat.tuning import TUNING

CLIPPED = "a plain fit keeps only the start of a result that is too long"
CLIP_MARK = "\n[The rest was cut.]"
SHORTEST_CLIP = 100  # characters


def plain_plan(inputs: FitInput, warning: str) -> Plan:
    pins = quotes_of(evidence for evidence in inputs.memories.timeline if evidence.is_required)
    plan = replace(inputs.untouched(), memory=pins, fallback=warning)
    if inputs.spare(plan) < 0:
        plan = _with_first_tools(inputs, plan)
    plan = _with_newest_turns(inputs, plan)
    for smaller in _last_resorts(inputs, plan):
        if inputs.spare(smaller) >= 0:
            return smaller
    parts = {name: tokens for name, tokens in inputs.usage(smaller).items() if tokens} | {"reply": smaller.reserve}
    window = inputs.budget.room(smaller.reserve) + smaller.reserve
    raise ContextOverflow(window, parts, f"{warning} Shorten the latest message, or raise the window.")


def _with_first_tools(inputs: FitInput, plan: Plan) -> Plan:
    """As many as their share holds, and at least one. A tool that the caller demands comes first."""
    tools = sorted(plan.tools, key=lambda tool: tool.name != inputs.conversation.forced_tool)
    while len(tools) > 1 and inputs.meter.tools(tools) > inputs.budget.share(TUNING.tools_share):
        tools.pop()
    return replace(plan, tools=tuple(tool for tool in plan.tools if tool in tools))


def _with_newest_turns(inputs: FitInput, plan: Plan) -> Plan:
    """Where even the latest turn is too long, its user message stays with its newest steps."""
    conversation = inputs.conversation
    cuts = [*conversation.turns, *(at for at in conversation.steps if at > inputs.latest)]
    first_to_fit = bisect_left(cuts, True, key=lambda cut: inputs.spare(replace(plan, cut=cut)) >= 0)
    return replace(plan, cut=cuts[min(first_to_fit, len(cuts) - 1)])


def _last_resorts(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    """The plan itself, and then ever smaller ones."""
    yield plan
    for tier in inputs.budget.tiers(inputs.conversation.tiers)[1:]:
        plan = replace(plan, tier=tier)
        yield plan
    plan = replace(plan, reserve=min(plan.reserve, LEAST_RESERVE))
    yield plan
    lengths = {at: len(inputs.messages[at].text) for at in inputs.kept(plan) if inputs.messages[at].role == "tool"}
    limit = max(lengths.values(), default=0)
    while (limit := limit // 2) >= SHORTEST_CLIP:
        yield replace(plan, shortened={at: _clipped(inputs, at, limit) for at in lengths if lengths[at] > limit})


def _clipped(inputs: FitInput, at: int, length: int) -> Shortened:
    result = inputs.messages[at]
    start = result.with_text(result.text[:length] + CLIP_MARK)
    return Shortened(start.parts, (), inputs.size_of(start, at), CLIPPED)
