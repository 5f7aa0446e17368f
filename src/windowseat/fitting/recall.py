"""Room for recall. A plan first holds a number of tokens, and gets its passages once all else is settled."""

from dataclasses import replace

from windowseat.fitting.memories import Passage
from windowseat.fitting.plan import FitInput, Plan
from windowseat.selection import select

KEPT_FREE = 0.55  # an epoch ends when less than this share of its room for recall is left


def allowance(inputs: FitInput) -> int:
    return int(inputs.budget.recall * inputs.memories.recall)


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
    new = {p.text: p for p in reversed(memories.passages) if p.at not in whole and p.text not in shown}
    chosen = select(
        reversed(new.values()),
        room,
        value=lambda passage: passage.score,
        cost=lambda passage, _: count(f"{passage.line}\n"),
        size=inputs.recall_size,  # the frame and the dates take room too
    )
    return tuple(chosen[: memories.top_k or None])
