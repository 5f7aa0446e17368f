"""Chooses what stands before the user's latest message. A plan first holds room for it, and is filled once it fits.

Recalled text is read afresh, so its tokens are priced in seconds: a candidate must be worth its wait.
"""

from dataclasses import replace
from itertools import filterfalse

from windowseat.evidence import Candidate, Quote, in_runs, pack
from windowseat.fitting.budget import PATIENCE
from windowseat.fitting.plan import FitInput, Plan
from windowseat.fitting.quoting import Recalled
from windowseat.fitting.timeline import size_of

WORTH_A_SECOND = 0.05  # the chance of helping for which the user would wait a second longer
REPEATED = 0.15  # what a quote is still worth if the prefix has it, since small models read what is near
SURE_MATCH = 90  # tokens, which any message may wait for
IF_FREE = 1.2  # times the allowance, where that room is free anyway
KEPT_FREE = 0.55  # an epoch ends when less than this share of its room for recall is left


def allowance(inputs: FitInput) -> int:
    """The room that a compaction leaves for recall."""
    most = inputs.budget.recall
    if inputs.is_agent_run and not inputs.is_text_run:
        most = min(most, inputs.budget.span // 16)
    return int(most * inputs.memories.recall)


def staying(inputs: FitInput, plan: Plan) -> dict[int, Recalled]:
    """Recalled text leaves with its turn, unless reading that turn again costs more than the room that it takes."""
    return {
        at: recalled
        for at, recalled in plan.recalled.items()
        if inputs.memories.sticky
        or at == inputs.latest
        or not recalled.quotes
        or (inputs.has_long_replies and inputs.recall_size(recalled) < sum(inputs.sizes[at : at + 2]))
    }


def wanted(inputs: FitInput, plan: Plan) -> int:
    """The tokens that recall would take, given all its allowance."""
    if inputs.memories.found is None:
        return int(allowance(inputs) * KEPT_FREE) if plan.cut else 0
    return inputs.recall_size(_chosen(inputs, plan, min(allowance(inputs), _in_time(inputs, plan))))


def with_recall(inputs: FitInput, plan: Plan) -> Plan:
    plan = replace(plan, held=0)
    if inputs.memories.found is None:
        return plan
    spare, most = inputs.spare(plan), min(int(allowance(inputs) * IF_FREE), _in_time(inputs, plan))
    recalled = _chosen(inputs, plan, min(spare, most))
    if not recalled or inputs.recall_size(recalled) > spare:
        return plan
    return replace(plan, recalled={**plan.recalled, inputs.latest: recalled})


def _in_time(inputs: FitInput, plan: Plan) -> int:
    """A message that is unlikely to need recall waits less for it."""
    share = (PATIENCE if plan.cut else 1) * min(inputs.memories.chance * 1.5, 1)
    return max(int(inputs.budget.read_in_time * share), SURE_MATCH)


def _chosen(inputs: FitInput, plan: Plan, room: int) -> Recalled:
    memories = inputs.memories
    if quotes := _quotes(inputs, plan, room):
        return Recalled(quotes, memories.today, memories.notices)
    shows_dates = plan.memory or any(note.date for note in plan.notes)
    is_told = any(recalled.today == memories.today for recalled in plan.recalled.values())
    return Recalled((), memories.today if shows_dates and not is_told else "", memories.notices)


def _quotes(inputs: FitInput, plan: Plan, room: int) -> tuple[Quote, ...]:
    if not (candidates := _worth_their_wait(inputs, plan)):
        return ()
    memories, count = inputs.memories, inputs.meter.text
    first = candidates[0].quotes[:1]
    frame = inputs.recall_size(Recalled(first, memories.today, memories.notices)) - size_of(first, count)
    chosen = pack(candidates, room - frame, lambda quotes: size_of(quotes, count))
    chosen = sorted(chosen, key=lambda candidate: -candidate.value)[: memories.top_k or None]
    return tuple(in_runs(quote for candidate in chosen for quote in candidate.whole))


def _worth_their_wait(inputs: FitInput, plan: Plan) -> list[Candidate]:
    """Without what the prompt's turns hold already."""
    if not inputs.memories.found:
        return []
    whole = {at for at in inputs.kept(plan) if at not in plan.shortened}
    said = {inputs.messages[at].own_text.strip() for at in whole}
    runs = [run for recalled in plan.recalled.values() for run in recalled.quotes]
    in_prefix = {quote.key for quote in plan.memory}

    def is_shown(quote: Quote) -> bool:
        return quote.at in whole or any(r.message == quote.message and r.start <= quote.start < r.stop for r in runs)

    worthy = []
    for candidate in inputs.memories.found:
        first = candidate.quotes[0]
        is_own_step = inputs.is_agent_run and first.at is not None and first.speaker != "user"  # the working set's
        if is_own_step or is_shown(first) or in_runs(candidate.quotes)[0].text in said:
            continue
        if any(quote.key in in_prefix for quote in candidate.quotes):
            candidate = replace(candidate, value=candidate.value * REPEATED)
        # The newest is repeated all the same, or an old value would be what stands nearest to the question.
        later = [*(quote for quote in candidate.later[:-1] if quote.key not in in_prefix), *candidate.later[-1:]]
        frame, unshown = (tuple(filterfalse(is_shown, quotes)) for quotes in (candidate.frame, later))
        candidate = replace(candidate, frame=frame, later=unshown)
        tokens = sum(inputs.meter.text(quote.text) for quote in candidate.whole)
        if candidate.value >= WORTH_A_SECOND * tokens / inputs.budget.speed:
            worthy.append(candidate)
    return worthy
