"""A compaction chooses the prefix anew: the sources propose, the packer chooses, and the choice becomes a plan.

What is only useful fills no more than a part of the free room. The rest is for the turns to come, during which the
prefix holds still. A story, an agent's run and a chat with long replies differ only in their candidates.
"""

import math
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace

from windowseat.errors import ContextOverflow
from windowseat.evidence import Evidence
from windowseat.fitting.agent_run import AgentRun
from windowseat.fitting.budget import LEAST_RESERVE
from windowseat.fitting.cutting import cut_to
from windowseat.fitting.plan import FitInput, Plan, TimelineChoice
from windowseat.fitting.sources import recall, timeline, tools
from windowseat.fitting.sources.notes import Notes
from windowseat.fitting.sources.turns import Turns
from windowseat.fitting.sources.working_set import WorkingSet, with_stretches, working_set
from windowseat.notes import Note
from windowseat.notes.source import names
from windowseat.packing import Candidate, Priority, Sizes, gradually, pack, sizes_of, total
from windowseat.tuning import TUNING

MOST_COMPACTIONS_A_TURN = 0.5
NAMES_CHECKED = 20
SYSTEM_PROMPT, RESERVE = "system prompt", "reply"
REMEDIES = {
    "system prompt": "Shorten the system prompt",
    "pins": "Forget some pins",
    "tools": "Offer smaller tools",
    "latest message": "Shorten or split the latest message",
    "steps after it": "Make fewer tool calls at once",
}

Chosen = Sequence[Candidate[Hashable]]


def new_plan(inputs: FitInput, last: Plan | None = None) -> Plan:
    """A plan made afresh: the first of these that leaves room for recall.

    1. The whole chat.
    2. Every turn, with a lean timeline and every tool in brief.
    3. Every turn, with only the essential tools.
    4. Where no epoch is kept, the last compaction, replayed.
    5. A compaction.
    """
    choice = timeline.choose(inputs)
    memory = timeline.quotes_of(timeline.chosen_by(choice, inputs.memories.timeline))
    whole = replace(inputs.untouched(), timeline_choice=choice, memory=memory)
    if recall.has_room(inputs, whole, recall.allowance(inputs)):
        return recall.with_recall(inputs, whole)
    surroundings = Surroundings(inputs, choice)
    plan = surroundings.plan(sizes_of(c for c in surroundings.candidates if c.priority < Priority.USEFUL))
    every_tool = replace(plan, tools=tuple(map(tools.brief, inputs.conversation.tools)))
    if len(plan.tools) < len(every_tool.tools) and recall.has_room(inputs, every_tool, recall.allowance(inputs)):
        plan = every_tool
    elif not recall.has_room(inputs, plan, recall.allowance(inputs)):
        replayed = None if inputs.memories.has_epochs else _replayed_compaction(inputs, whole)
        plan = replayed or Compaction(inputs, surroundings, last=last).plan()
    return recall.with_recall(inputs, plan)


def what_is_missing(inputs: FitInput, plan: Plan, length: int) -> str | None:
    """What the request needs that a plan left out, which was made when the chat had `length` messages."""
    if inputs.latest >= length:  # a model can call a tool again, but cannot ask for more of a file that the user gave
        given = [at for at in plan.shortened if at < inputs.latest and inputs.messages[at].role == "user"]
        wanted = names(inputs.messages[inputs.latest].own_text)[:NAMES_CHECKED] if given else []
        for at in given:
            whole, shown = inputs.messages[at].text, inputs.shown(plan, at).text
            if any(f" {name}(" in whole and f" {name}(" not in shown for name in wanted):
                return "the latest message names code that was left out"
    left_out = {tool.name for tool in inputs.conversation.tools} - {tool.name for tool in plan.tools}
    needed = left_out and left_out & tools.asked_for(inputs.conversation)
    return f"the tool {min(needed)} is needed" if needed else None


def _replayed_compaction(inputs: FitInput, whole: Plan) -> Plan | None:
    """The last compaction's plan, if it still serves. Without epochs, the chat alone decides where they fall."""
    usage, budget, messages = inputs.usage(whole), inputs.budget, inputs.messages
    free = budget.room(whole.reserve) - usage["system"] - min(usage["tools"], budget.share(TUNING.tools_share))
    growth = int(free * (1 - TUNING.most_filled))
    length = 1  # of the chat at the last such place
    grown = 0
    for at, following in enumerate([*messages[1:], None]):
        grown += inputs.size(at)
        ends_a_request = messages[at].role != "assistant" and (not following or following.role == "assistant")
        if grown > growth and ends_a_request:
            length = at + 1
            grown = 0
    then = replace(inputs, conversation=replace(inputs.conversation, messages=messages[:length]))
    with suppress(ContextOverflow):
        compaction = Compaction(then, Surroundings(then, whole.timeline_choice), growth)
        plan = replace(compaction.plan(), reserve=whole.reserve)
        if inputs.spare(plan) >= 0 and not what_is_missing(inputs, plan, length):
            return plan
    return None


class Surroundings:
    """What stands around the turns: the system prompt, the timeline, the tools, and room for the reply."""

    def __init__(self, inputs: FitInput, choice: TimelineChoice) -> None:
        self._inputs, self._timeline = inputs, choice
        tiers: Sequence[str | None] = inputs.budget.tiers(inputs.conversation.tiers) or [None]
        bare = replace(inputs.untouched(), cut=inputs.latest)
        self._system_sizes = {tier: inputs.usage(replace(bare, tier=tier))["system"] for tier in tiers}
        *fuller_prompts, least_prompt = self._system_sizes.values()
        least_reserve, *fuller_reserves = gradually(LEAST_RESERVE, inputs.budget.reserve)
        self.candidates: Chosen = [
            Candidate(SYSTEM_PROMPT, least_prompt, priority=Priority.REQUIRED),
            Candidate(RESERVE, least_reserve, priority=Priority.REQUIRED),
            *(Candidate(SYSTEM_PROMPT, tokens, 1, Priority.NEWEST) for tokens in fuller_prompts),
            *(Candidate(RESERVE, tokens, priority=Priority.REPLY) for tokens in fuller_reserves),
            *tools.candidates(inputs),
            *timeline.candidates(inputs, choice),
        ]

    def plan(self, sizes: Sizes) -> Plan:
        """The plan that has every turn, and of its surroundings what was chosen."""
        return Plan(
            tier=next(tier for tier, tokens in self._system_sizes.items() if tokens <= sizes[SYSTEM_PROMPT]),
            tools=tools.chosen(self._inputs, sizes),
            reserve=sizes[RESERVE],
            timeline_choice=self._timeline,
            memory=timeline.quotes_of(source for source in sizes if isinstance(source, Evidence)),
            is_compacted=True,
        )


class Compaction:
    """One request's candidates. `growth` is the least room to leave for later turns, and `last` the plan until now."""

    def __init__(self, inputs: FitInput, surroundings: Surroundings, growth: int = 0, last: Plan | None = None) -> None:
        self._inputs, self._surroundings, self._growth = inputs, surroundings, growth
        self._turns = Turns(inputs)
        run = AgentRun(inputs)
        self._working_set = WorkingSet(inputs, self._turns, run)
        self._notes = Notes(inputs, run, last)

    def plan(self) -> Plan:
        """The plan of the best choice.

        A cut text may come out a little longer than it was meant to. Then the packer gets that much less room.
        """
        inputs, budget, around = self._inputs, self._inputs.budget, self._surroundings.candidates
        room = budget.span - budget.headroom - budget.drift - inputs.meter.prompt_frame
        room_for_latest = room - total(candidate for candidate in around if candidate.priority <= Priority.REPLY)
        candidates: Chosen = [
            *around,
            *self._turns.candidates(room_for_latest),
            *self._working_set.candidates(),
            *self._notes.candidates(),
            *recall.candidates(inputs),
        ]
        while True:
            chosen = self._packed(candidates, room)
            plan = self._plan(chosen)
            excess = -inputs.spare(plan)
            if excess <= 0:
                return plan
            if total(chosen) == total(candidate for candidate in chosen if candidate.priority is Priority.REQUIRED):
                raise _overflow(inputs, plan)
            overrun = sizes_of(chosen).get(recall.ROOM, 0) + excess  # the plan has used up recall's room too
            room = min(room, total(chosen)) - overrun

    def _packed(self, candidates: Chosen, room: int) -> Chosen:
        """The higher priorities, and then what is useful enough to be read again at each compaction.

        The longer the turns are, the sooner the next one comes, so the higher that price is.
        """
        essential = pack((candidate for candidate in candidates if candidate.priority < Priority.USEFUL), room)
        useful = [candidate for candidate in candidates if candidate.priority is Priority.USEFUL]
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
        plan = replace(self._surroundings.plan(sizes), cut=cut, earlier=tuple(earlier), working_set=working_set(sizes))

        limits = {at: sizes[at] - self._turns.overhead(at) for at in inputs.kept(plan) if sizes[at] < inputs.size(at)}
        cuts = {at: cut_to(inputs, at, limit, self._working_set.focus(at)) for at, limit in limits.items()}
        plan = replace(plan, shortened={at: short for at, short in cuts.items() if short.size < inputs.size(at)})

        # Only now is it known which notes the turns make needless. Others take their room.
        return self._notes.added_to(plan, total(c for c in chosen if isinstance(c.source, Note)))


def _overflow(inputs: FitInput, plan: Plan) -> ContextOverflow:
    usage, budget = inputs.usage(plan), inputs.budget
    steps = sum(inputs.shown_size(plan, at) for at in inputs.kept(plan) if at > inputs.latest)
    parts = {
        "system prompt": usage["system"],
        "pins": usage["memory"],
        "tools": usage["tools"],
        "latest message": usage["turns"] - steps,
        "steps after it": steps,
        "reply": plan.reserve,
    }
    largest = max(REMEDIES, key=parts.__getitem__)
    remedy = REMEDIES[largest]
    if largest == "latest message" and budget.excerpts is False:
        remedy += ', set long_messages = "excerpt" to have it cut to what its question needs'
    enough = math.ceil(sum(parts.values()) / 1024) * 1024
    room = budget.room(plan.reserve)
    limit = "max_input_tokens" if room == budget.max_input else "the window"
    return ContextOverflow(room + plan.reserve, parts, f"{remedy}, or raise {limit} to {enough} or more.")
