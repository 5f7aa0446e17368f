"""Room for recall. A plan first holds a number of tokens, and gets its passages once all else is settled."""

from dataclasses import replace

from windowseat.fitting.budget import SENTENCES_RECALLED
from windowseat.fitting.memories import Passage
from windowseat.fitting.plan import FitInput, Plan
from windowseat.selection import select

BREVITY = 0.5  # how far a short passage is preferred to a likelier one
KEPT_FREE = 0.55  # an epoch ends when less than this share of its room for recall is left


def allowance(inputs: FitInput) -> int:
    most = min(inputs.budget.recall, SENTENCES_RECALLED) if inputs.has_long_replies else inputs.budget.recall
    most = min(most, inputs.budget.span // 16) if inputs.is_agent_run and not inputs.is_text_run else most
    return int(most * inputs.memories.recall)


def staying(inputs: FitInput, plan: Plan) -> dict[int, tuple[Passage, ...]]:
    """Recalled text leaves with its turn, unless reading that turn again costs more than the room that it takes."""
    return {
        at: passages
        for at, passages in plan.recalled.items()
        if inputs.memories.sticky
        or at == inputs.latest
        or (inputs.has_long_replies and inputs.recall_size(passages) < sum(inputs.sizes[at : at + 2]))
    }


def wanted(inputs: FitInput, plan: Plan) -> int:
    """The tokens that recall would take, given all the room that the message needs."""
    if inputs.memories.need is None:
        return int(allowance(inputs) * KEPT_FREE) if plan.cut else 0
    return inputs.recall_size(_chosen(inputs, plan, allowance(inputs)))


def with_passages(inputs: FitInput, plan: Plan) -> Plan:
    plan = replace(plan, held=0)
    passages = _chosen(inputs, plan, inputs.spare(plan))
    return replace(plan, recalled={**plan.recalled, inputs.latest: passages}) if passages else plan


def _chosen(inputs: FitInput, plan: Plan, room: int) -> tuple[Passage, ...]:
    """Small models read what is near, so a passage comes even if the system message has it too."""
    memories, count = inputs.memories, inputs.meter.text
    if not memories.passages:
        return ()
    room = min(room, int(allowance(inputs) * (memories.need or 0)))
    whole = {at for at in inputs.kept(plan) if at not in plan.shortened}
    shown = {inputs.messages[at].own_text.strip() for at in whole}
    shown.update(passage.text for passages in plan.recalled.values() for passage in passages)
    found = (p for p in reversed(memories.passages) if p.at is None or p.speaker == "user" or not inputs.is_agent_run)
    new = {
        p.text: p for p in found if p.at not in whole and p.text not in shown
    }  # the working set serves its own steps
    chosen = select(
        reversed(new.values()),
        room,
        value=lambda passage: passage.score / len(passage.line) ** BREVITY,
        cost=lambda passage, _: count(f"{passage.line}\n"),
        size=inputs.recall_size,  # the frame and the dates take room too
    )
    return tuple(sorted(chosen, key=lambda passage: -passage.score)[: memories.top_k or None])
