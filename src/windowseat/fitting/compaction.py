"""A compaction chooses the prefix anew: the sources propose, the packer chooses, and the choice becomes a plan.

What is only useful fills no more than a part of the free room. The rest is for the turns to come, during which the
prefix holds still. A story, an agent's run and a chat with long replies differ only in their candidates.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace

from windowseat.errors import ContextOverflow
from windowseat.evidence import Evidence
from windowseat.fitting.budget import LEAST_RESERVE
from windowseat.fitting.cutting import cut_to
from windowseat.fitting.plan import FitInput, Plan, TimelineChoice
from windowseat.fitting.sources import notes, recall, timeline, tools
from windowseat.fitting.sources.turns import Turns
from windowseat.fitting.sources.work import Work, with_stretches, working_set
from windowseat.notes import Note
from windowseat.notes.extractor import instruction_notes
from windowseat.packing import Candidate, Sizes, Tier, gradually, pack, sizes_of, total
from windowseat.tuning import TUNING

MOST_COMPACTIONS_A_TURN = 0.5
SYSTEM, RESERVE = "system prompt", "reply"

Chosen = Sequence[Candidate[Hashable]]


def with_every_turn(inputs: FitInput, choice: TimelineChoice) -> Plan | None:
    """No turn is condensed while it is enough to shorten the timeline and the tools."""
    around = [candidate for candidate in _around_the_turns(inputs, choice) if candidate.tier < Tier.USEFUL]
    plan = _plan_around(inputs, choice, sizes_of(around))
    return plan if recall.has_room(inputs, plan, recall.allowance(inputs)) else None


class Compaction:
    """One request's candidates. `growth` is the least room to leave for later turns, and `last` the plan until now."""

    def __init__(self, inputs: FitInput, choice: TimelineChoice, growth: int = 0, last: Plan | None = None) -> None:
        self._inputs, self._timeline, self._growth = inputs, choice, growth
        self._last = last
        self._turns = Turns(inputs)
        self._work = Work(inputs, self._turns)
        self._notes = notes.extract_all(inputs, self._work.set)

    def plan(self) -> Plan:
        """The plan of the best choice.

        A cut text may come out a little longer than it was meant to. Then the packer gets that much less room.
        """
        inputs, budget = self._inputs, self._inputs.budget
        room = budget.span - budget.headroom - budget.drift - inputs.meter.prompt_frame
        candidates = self._candidates(room)
        while True:
            chosen = self._packed(candidates, room)
            plan = self._plan(chosen)
            excess = -inputs.spare(plan)
            if excess <= 0:
                return plan
            if total(chosen) == total(candidate for candidate in chosen if candidate.tier is Tier.REQUIRED):
                raise _overflow(inputs, plan)
            room = min(room, total(chosen)) - sizes_of(chosen).get(recall.ROOM, 0) - excess

    def _candidates(self, room: int) -> list[Candidate[Hashable]]:
        inputs = self._inputs
        around = _around_the_turns(inputs, self._timeline)
        room_for_latest = room - total(candidate for candidate in around if candidate.tier <= Tier.REPLY)
        offered = [*instruction_notes(inputs.conversation, kept=()), *self._notes]
        return [
            *around,
            *self._turns.candidates(room_for_latest),
            *self._work.candidates(),
            *notes.candidates(offered, inputs.budget.notes, inputs.meter.text),
            *recall.candidates(inputs),
        ]

    def _packed(self, candidates: Chosen, room: int) -> Chosen:
        """The upper tiers, and then what is useful enough to be read again at each compaction.

        The longer the turns are, the sooner the next one comes, so the higher that price is.
        """
        essential = pack((candidate for candidate in candidates if candidate.tier < Tier.USEFUL), room)
        useful = [candidate for candidate in candidates if candidate.tier is Tier.USEFUL]
        free = max(room - total(essential), 1)
        growth = max(free * (1 - TUNING.most_filled), min(self._growth, free * TUNING.most_filled))
        compactions_a_turn = min(self._turns.usual_step() / free, MOST_COMPACTIONS_A_TURN)
        price = TUNING.worth_a_rereading * compactions_a_turn / self._inputs.budget.speed
        return pack([*essential, *useful], room - int(growth), price)

    def _plan(self, chosen: Chosen) -> Plan:
        inputs, sizes = self._inputs, with_stretches(sizes_of(chosen))
        cut = self._turns.first_kept(sizes)
        # A message goes by its place. Before the cut, only those stay that something other than a turn needs.
        not_turns = sizes_of(candidate for candidate in chosen if not isinstance(candidate.source, int))
        earlier = sorted(at for at in not_turns if isinstance(at, int) and at < cut)
        plan = _plan_around(inputs, self._timeline, sizes)
        plan = replace(plan, cut=cut, earlier=tuple(earlier), working_set=working_set(sizes))

        too_long = [at for at in inputs.kept(plan) if sizes[at] < inputs.sizes[at]]
        cuts = {at: cut_to(inputs, at, sizes[at] - self._turns.overhead(at), self._work.focus(at)) for at in too_long}
        plan = replace(plan, shortened={at: short for at, short in cuts.items() if short.size < inputs.sizes[at]})

        # Only now is it known which notes the turns make needless. Others take their room.
        room = total(candidate for candidate in chosen if isinstance(candidate.source, Note))
        return notes.with_notes(inputs, plan, self._notes, room, self._last)


def _around_the_turns(inputs: FitInput, choice: TimelineChoice) -> list[Candidate[Hashable]]:
    *fuller_prompts, least_prompt = _system_sizes(inputs).values()
    least_reserve, *fuller_reserves = gradually(LEAST_RESERVE, inputs.budget.reserve)
    return [
        Candidate(SYSTEM, least_prompt, tier=Tier.REQUIRED),
        Candidate(RESERVE, least_reserve, tier=Tier.REQUIRED),
        *(Candidate(SYSTEM, tokens, 1, Tier.NEWEST) for tokens in fuller_prompts),
        *(Candidate(RESERVE, tokens, tier=Tier.REPLY) for tokens in fuller_reserves),
        *tools.candidates(inputs),
        *timeline.candidates(inputs, choice),
    ]


def _plan_around(inputs: FitInput, choice: TimelineChoice, sizes: Sizes) -> Plan:
    return Plan(
        tier=next(tier for tier, tokens in _system_sizes(inputs).items() if tokens <= sizes[SYSTEM]),
        tools=tools.chosen(inputs, sizes),
        reserve=sizes[RESERVE],
        timeline=choice,
        memory=timeline.quotes_of(source for source in sizes if isinstance(source, Evidence)),
        is_compacted=True,
    )


def _system_sizes(inputs: FitInput) -> dict[str | None, int]:
    """By the system prompt's tier, the fullest first."""
    tiers: Sequence[str | None] = inputs.budget.tiers(inputs.conversation.tiers) or [None]
    return {tier: inputs.usage(replace(inputs.untouched(), tier=tier))["system"] for tier in tiers}


def _overflow(inputs: FitInput, plan: Plan) -> ContextOverflow:
    usage = inputs.usage(plan)
    after_latest = (at for at in inputs.kept(plan) if at > inputs.latest)
    step = sum(inputs.shown_size(plan, at) for at in after_latest)
    parts = {
        "system prompt": usage["system"],
        "pins": usage["memory"],
        "tools": usage["tools"],
        "latest message": usage["turns"] - step,
        "steps after it": step,
        "reply": plan.reserve,
    }
    remedies = {
        "system prompt": "Shorten the system prompt",
        "pins": "Forget some pins",
        "tools": "Offer smaller tools",
        "latest message": "Shorten or split the latest message",
        "steps after it": "Make fewer tool calls at once",
    }
    remedy = remedies[max(remedies, key=parts.__getitem__)]
    if remedy == remedies["latest message"] and inputs.budget.excerpts is False:
        remedy += ', set long_messages = "excerpt" to have it cut to what its question needs'
    enough = math.ceil(sum(parts.values()) / 1024) * 1024
    budget = inputs.budget
    room = budget.room(plan.reserve)
    limit = "max_input_tokens" if room == budget.max_input else "the window"
    return ContextOverflow(room + plan.reserve, parts, f"{remedy}, or raise {limit} to {enough} or more.")
