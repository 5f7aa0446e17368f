"""Room for recall. A plan first holds a number of tokens, and gets its passages once all else is settled."""

from dataclasses import replace

from windowseat.fitting.memories import Passage
from windowseat.fitting.plan import FitInput, Plan

KEPT_FREE = 0.55  # an epoch ends when less than this share of its room for recall is left
SHORTEST_LINE = 12  # tokens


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
    memories, count = inputs.memories, inputs.meter.text
    if not memories.passages:
        return ()
    room = min(room, int(allowance(inputs) * (memories.need or 0)))
    whole = {at for at in inputs.kept(plan) if at not in plan.shortened}
    shown = {inputs.messages[at].own_text.strip() for at in whole} | {entry.text for entry in plan.standing}
    shown.update(note.text for note in plan.notes)
    shown.update(passage.text for passages in plan.recalled.values() for passage in passages)
    chosen: list[Passage] = []
    used = 0
    for passage in memories.passages:
        if passage.at in whole or passage.text in shown or room - used < SHORTEST_LINE:
            continue
        if used + (cost := count(f"{passage.line}\n")) <= room:
            chosen.append(passage)
            shown.add(passage.text)
            used += cost
    del chosen[memories.top_k or len(chosen) :]
    while chosen and inputs.recall_size(chosen) > room:  # the frame and the dates take room too
        chosen.pop()
    return tuple(chosen)
