"""Packs a turn and sends it: whole if it fits, or else with an excerpt of its paste, or part by part."""

from contextlib import AsyncExitStack
from dataclasses import replace

from windowseat.backends.upstream import Parts
from windowseat.engine.pastes.reading import read_in_parts
from windowseat.engine.pastes.task import task_for
from windowseat.engine.turn import Turn
from windowseat.errors import ContextOverflow
from windowseat.recall.embedder import Embedder
from windowseat.wire.completions import Completion

NEEDS_ALL = "It asks for all of a text that does not fit."
HOSTED = 'To have this hosted model read it in parts, with a paid call for each, set long_messages = "read".'
SHORTEN = "Split the text, ask about a part of it, or raise the window."


async def pack_and_send(turn: Turn, stack: AsyncExitStack, embedder: Embedder, drops_reasoning: bool) -> Parts:
    """The reply, which lasts as long as the stack."""
    if turn.inputs.messages[turn.inputs.latest].last_from and _may_cut(turn):  # it would be cut, and not refused
        _allow_excerpt(turn)
    try:
        return await _attempt(turn, stack, embedder, drops_reasoning)
    except ContextOverflow as overflow:
        if not _may_cut(turn) or overflow.parts.get("latest message") != max(overflow.parts.values()):
            raise
    _allow_excerpt(turn)
    return await _attempt(turn, stack, embedder, drops_reasoning)


async def _attempt(turn: Turn, stack: AsyncExitStack, embedder: Embedder, drops_reasoning: bool) -> Parts:
    await turn.pack_to_send()
    inputs = turn.inputs
    at = _paste(turn)
    task = None if at is None else await task_for(inputs.conversation, at, embedder)
    if task is None:
        return await turn.send(stack)
    if _may_cut(turn) and (turn.memory.policy.long_messages == "read" or not turn.model.hosted):
        return await read_in_parts(turn, task, drops_reasoning, stack)
    remedy = HOSTED if _may_cut(turn) else SHORTEN
    if at == inputs.latest:
        parts = {"text": inputs.size(at), "reply": inputs.budget.reserve}
        raise ContextOverflow(inputs.budget.span, parts, f"{NEEDS_ALL} {remedy}")
    turn.warnings.append(f"The request may need all of an earlier text, of which the model saw only part. {remedy}")
    return await turn.send(stack)


def _paste(turn: Turn) -> int | None:
    """The place of the user's newest long message that the prompt does not hold whole, if it may need reading."""
    inputs = turn.inputs
    plan = turn.fitting.epoch.plan
    if turn.memory.policy.long_messages == "excerpt" or turn.request.only_warms:
        return None
    if inputs.latest != len(inputs.messages) - 1:  # a step of a tool loop, or a reply to go on with
        return None
    if inputs.latest in plan.shortened:
        return inputs.latest
    half = inputs.budget.span // 2
    # No character takes more than four tokens, so most of a history need not be counted.
    long = (at for at in reversed(inputs.conversation.turns) if 4 * len(inputs.messages[at].text) > half)
    at = next((at for at in long if inputs.size(at) > half), None)
    return at if at is not None and (at in plan.shortened or at not in inputs.kept(plan)) else None


def _may_cut(turn: Turn) -> bool:
    """A program can act on a refusal, and could not tell that an answer came from a part of what it sent."""
    request = turn.request
    is_raw = isinstance(request, Completion) and not request.is_one_shot
    is_programs = request.conversation.tools or request.format or turn.caller.side_request or is_raw
    return turn.memory.policy.long_messages in ("auto", "read") and not is_programs


def _allow_excerpt(turn: Turn) -> None:
    inputs = turn.cautious_inputs or turn.inputs
    turn.inputs = replace(inputs, budget=replace(inputs.budget, excerpts=True))
    turn.cautious_inputs = None
