"""Room for recall. A plan first holds a number of tokens, and gets its passages once all else is settled."""

from dataclasses import replace

from windowseat.fitting.memories import Passage
from windowseat.fitting.plan import Desk, Plan

KEPT_FREE = 0.55  # an epoch ends when less than this share of its room for recall is left
SHORTEST_LINE = 12  # tokens


def allowance(desk: Desk) -> int:
    return int(desk.budget.recall * desk.memories.recall)


def wanted(desk: Desk, plan: Plan) -> int:
    """The tokens that recall would take, given all the room that the message needs."""
    if desk.memories.need is None:
        return int(allowance(desk) * KEPT_FREE) if plan.cut else 0
    return desk.recall_size(_chosen(desk, plan, allowance(desk)))


def with_passages(desk: Desk, plan: Plan) -> Plan:
    plan = replace(plan, held=0)
    passages = _chosen(desk, plan, desk.spare(plan))
    return replace(plan, recalled={**plan.recalled, desk.latest: passages}) if passages else plan


def _chosen(desk: Desk, plan: Plan, room: int) -> tuple[Passage, ...]:
    memories, count = desk.memories, desk.meter.text
    if not memories.passages:
        return ()
    room = min(room, int(allowance(desk) * (memories.need or 0)))
    whole = {at for at in desk.kept(plan) if at not in plan.shortened}
    shown = {desk.messages[at].own_text.strip() for at in whole} | {entry.text for entry in plan.standing}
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
    while chosen and desk.recall_size(chosen) > room:  # the frame and the dates take room too
        chosen.pop()
    return tuple(chosen)
