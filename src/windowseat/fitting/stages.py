"""The order in which things give way. A stage yields ever smaller plans, down to its floor."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from windowseat.errors import ContextOverflow
from windowseat.fitting import recall, timeline, tools
from windowseat.fitting.agent_cut import agent_cuts
from windowseat.fitting.budget import LEAST_READING, LEAST_RESERVE, RECENT_TURNS
from windowseat.fitting.excerpt import documents_in, excerpted
from windowseat.fitting.history import batch_cuts, condensed, room_for_turns, shortening, small_result
from windowseat.fitting.notes_block import leaving_order
from windowseat.fitting.plan import FitInput, Plan, Shortened
from windowseat.selection import select

NEVER_WHOLE = "it could never fit whole"
EXCERPTED = "it is larger than the window, so it was cut to its question and the passages that this needs"

Stage = Callable[[FitInput, Plan], Iterator[Plan]]


def give_way(inputs: FitInput) -> Plan:
    offered = inputs.memories.timeline
    grown = timeline.grown(offered, inputs.budget.timeline, inputs.meter.text, inputs.last_timeline)
    plan = replace(inputs.untouched(), timeline=grown, memory=timeline.quotes_of(timeline.chosen_by(grown, offered)))
    plan = replace(plan, held=recall.wanted(inputs, plan))
    if inputs.spare(plan) >= 0:
        return plan
    for stage in STAGES:
        stages = (*plan.stages, stage.__name__)
        for smaller in stage(inputs, plan):
            if smaller != plan:
                plan = replace(smaller, stages=stages)
                if inputs.spare(plan) >= 0:
                    return plan
    raise _overflow(inputs, plan)


def idle_tools(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    """Tools that a chat does not call give way before any of its turns."""
    if tools.are_idle(inputs.conversation) and inputs.meter.tools(plan.tools) > inputs.budget.tools_share:
        yield _with_tools_within(
            inputs, replace(plan, tools=tuple(map(tools.brief, plan.tools))), inputs.budget.tools_share
        )


def long_timeline(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    """In one step, since each change of it makes the server read the whole prompt again."""
    yield _with_timeline_within(inputs, plan, inputs.budget.lean_timeline)


def oversized_tools(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    if room_for_turns(inputs, plan) < inputs.sizes[inputs.latest]:
        yield from tools_over_their_share(inputs, plan)


def joined_messages(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    """A client that kept a refused message has it joined to the next. But an agent's task can come that way too."""
    room = room_for_turns(inputs, plan)
    if inputs.sizes[inputs.latest] > room + plan.reserve - LEAST_RESERVE and inputs.latest not in plan.shortened:
        yield shortening(inputs, plan, [inputs.latest], max(room // 2, small_result(inputs)), NEVER_WHOLE)


def oversized_messages(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    """What recall will bring of such a message is worth more than a cut that knows no question."""
    if not inputs.is_agent_run:
        room = room_for_turns(inputs, plan) - inputs.shown_size(plan, inputs.latest)
        others = (at for at in range(inputs.recent, len(inputs.messages)) if at != inputs.latest)
        oversized = [at for at in others if inputs.sizes[at] > room]
        yield shortening(
            inputs, plan, oversized, max((room - plan.held) * 2 // 3, 2 * small_result(inputs)), NEVER_WHOLE
        )


def long_message(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    """The user's own question stays whole, with as much of what they pasted as there is room for."""
    message, room = inputs.messages[inputs.latest], room_for_turns(inputs, plan) - inputs.budget.headroom
    if inputs.budget.excerpts and inputs.sizes[inputs.latest] > room:
        rest = inputs.budget.lean_notes * (inputs.latest > 0) + room // 3 * (inputs.latest < len(inputs.messages) - 1)
        previous = inputs.opener(max(inputs.latest - 1, 0))
        if documents_in(message):  # they come with every turn, which would never see the one before it
            rest += min(sum(inputs.sizes[previous : inputs.latest]), room // 4)
        limit = room - rest - inputs.size(message.with_text(""), inputs.latest)
        short = excerpted(message, inputs.messages[previous].own_text, limit, inputs.meter.text)
        cut = Shortened(short.parts, (), inputs.size(short, inputs.latest), EXCERPTED)
        yield replace(plan, shortened={**plan.shortened, inputs.latest: cut}, held=0)


def long_replies(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    """One deep cut, which lasts. The previous turn stays whole, and before it the user's words outlast the replies."""
    *older, previous, _ = [0, *inputs.conversation.turns[-RECENT_TURNS + 1 :]]
    if inputs.has_long_replies and older[1:] and not inputs.is_agent_run:
        replies = [at for at in range(older[1], previous) if inputs.messages[at].role == "assistant"]
        plan = shortening(inputs, plan, replies, small_result(inputs) // 3, "an older long reply gives way first")
        sizes = {at: inputs.shown_size(plan, at) for at in range(older[1], previous)}
        affordable = (at for at in older[1:] if sum(sizes[n] for n in range(at, previous)) <= inputs.budget.span // 16)
        plan = condensed(inputs, plan, next(affordable, previous), inputs.budget.notes)
        plan = replace(plan, held=recall.wanted(inputs, plan))
        yield plan
        yield condensed(inputs, plan, previous, inputs.budget.lean_notes)


def agent_steps(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    """The tools go first, since whatever room they leave serves every step until the next cut."""
    if inputs.is_agent_run:
        *_, plan = plan, *tools_over_their_share(inputs, plan)
        yield from agent_cuts(inputs, replace(plan, reserve=inputs.step_reserve))


def old_turns(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    """The batch leaves room for a question's recall, even if this message is none."""
    roomy = replace(plan, held=recall.allowance(inputs) * (inputs.latest not in plan.shortened))
    for cut in batch_cuts(inputs, roomy, floor=inputs.recent):
        plan = condensed(inputs, roomy, cut, inputs.budget.notes)
        yield plan
    yield replace(plan, held=min(recall.wanted(inputs, plan), roomy.held * 2))


def answered_results(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    """All at once, so that the next few steps find room."""
    newest = _newest_results(inputs)
    answered = [at for at in inputs.kept(plan) if inputs.messages[at].role == "tool" and at not in newest]
    for limit in (4 * small_result(inputs), 2 * small_result(inputs), small_result(inputs)):
        yield shortening(inputs, plan, answered, limit, "the model has already answered it")


def tools_over_their_share(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    if inputs.meter.tools(plan.tools) > inputs.budget.tools_share:
        plan = replace(plan, tools=tuple(map(tools.brief, plan.tools)))
        yield plan
        yield _with_tools_within(inputs, plan, inputs.budget.most_for_tools)


def less_recall(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    """In a chat, some of it outlasts the recent turns: with long replies, nothing would ever be recalled."""
    allowance = recall.allowance(inputs)
    yield replace(plan, held=min(plan.held, max(allowance * 3 // 5, LEAST_READING)))
    yield replace(plan, held=min(plan.held, max(allowance // 5, LEAST_READING)))
    if inputs.conversation.tools:
        yield replace(plan, held=0)


def weaker_facts(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    """Only down to a floor: with long replies every request gets here, and would keep no fact at all."""
    if not inputs.is_agent_run:
        yield condensed(inputs, plan, plan.cut, inputs.budget.lean_notes)


def recent_turns(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    for cut in batch_cuts(inputs, plan, floor=inputs.conversation.steps[-1], singly_at_last=True):
        yield condensed(inputs, plan, cut, inputs.budget.lean_notes)


def plain_facts(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    """Identifiers from tool results stay for now, since the next call cannot be made without them."""
    yield replace(plan, held=0)
    yield replace(plan, held=0, notes=tuple(note for note in plan.notes if note.binds or note.field))


def newest_results(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    """The step's own call goes last: the model needs its results more than its words."""
    results = _newest_results(inputs)
    for chosen in (results, [at for at in inputs.kept(plan) if at not in (*results, inputs.latest)]):
        limit = max((inputs.sizes[at] for at in chosen), default=0)
        floor = min(small_result(inputs), inputs.budget.span // (4 * len(chosen) or 1))
        while limit > floor:
            limit = max(min(limit * 4 // 5, inputs.budget.span), floor)
            plan = shortening(inputs, plan, chosen, limit, "nothing older was left to give way")
            yield plan


def lower_tier(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    for tier in inputs.budget.tiers(inputs.conversation.tiers)[1:]:
        yield replace(plan, tier=tier)


def reply_reserve(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    left = inputs.budget.window - inputs.budget.room(plan.reserve) + inputs.spare(plan)
    yield replace(plan, reserve=min(plan.reserve, max(left, LEAST_RESERVE)))


def working_set(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    yield replace(plan, earlier=(), working_set=())


def standing_notes(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    """Rules go last, after even the tools that nothing points to."""
    for note in leaving_order(plan.notes):
        if note.rule and note.binds:
            return
        plan = replace(plan, notes=tuple(other for other in plan.notes if other is not note))
        yield plan


def user_facts(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    for quarters in (3, 2, 1, 0):
        yield _with_timeline_within(inputs, plan, inputs.budget.lean_timeline * quarters // 4)


def spare_tools(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    room = inputs.meter.tools(plan.tools) + inputs.spare(plan)
    yield _with_tools_within(inputs, replace(plan, tools=tuple(map(tools.brief, plan.tools))), room)


def rules(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    ordered = leaving_order(plan.notes)
    for gone in range(1, len(ordered) + 1):
        yield replace(plan, notes=tuple(ordered[gone:]))


def joined_at_last(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    limit = inputs.shown_size(plan, inputs.latest) + inputs.spare(plan)
    yield shortening(inputs, plan, [inputs.latest], max(limit // 2, small_result(inputs)), NEVER_WHOLE)


STAGES: tuple[Stage, ...] = (
    idle_tools,
    long_timeline,
    oversized_tools,
    long_message,
    joined_messages,
    oversized_messages,
    agent_steps,
    long_replies,
    old_turns,
    answered_results,
    tools_over_their_share,
    less_recall,
    weaker_facts,
    recent_turns,
    plain_facts,
    newest_results,
    lower_tier,
    reply_reserve,
    working_set,
    standing_notes,
    user_facts,
    spare_tools,
    rules,
    joined_at_last,
)


def _with_timeline_within(inputs: FitInput, plan: Plan, room: int) -> Plan:
    chosen = timeline.within(timeline.chosen_by(plan.timeline, inputs.memories.timeline), room, inputs.meter.text)
    return replace(plan, memory=timeline.quotes_of(chosen))


def _newest_results(inputs: FitInput) -> list[int]:
    last_step = range(inputs.conversation.steps[-1], len(inputs.messages))
    return [at for at in last_step if inputs.messages[at].role == "tool"]


def _with_tools_within(inputs: FitInput, plan: Plan, room: int) -> Plan:
    """The most relevant tool always stays: a request that offers tools must not arrive with none."""
    if not plan.tools or inputs.meter.tools(plan.tools) <= room:
        return plan
    needed, relevance = tools.asked_for(inputs.conversation), tools.relevance(inputs.conversation)
    needed = needed & relevance.keys() or {max(plan.tools, key=lambda tool: relevance[tool.name]).name}
    chosen = select(
        plan.tools,
        room - inputs.meter.tools_frame,
        value=lambda tool: relevance[tool.name],
        cost=lambda tool, _: inputs.meter.tool(tool),
        required=lambda tool: tool.name in needed,
    )
    return replace(plan, tools=tuple(tool for tool in plan.tools if tool in chosen))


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
    enough, budget = -(-sum(parts.values()) // 1024) * 1024, inputs.budget
    room = budget.room(plan.reserve)
    limit = "max_input_tokens" if room == budget.max_input else "the window"
    return ContextOverflow(room + plan.reserve, parts, f"{remedy}, or raise {limit} to {enough} or more.")
