"""The two things that can happen to history: it is condensed into notes, or shortened in place."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from statistics import median_low

from windowseat.conversation import compact
from windowseat.fitting.budget import GROWTH, RECENT_TURNS
from windowseat.fitting.plan import Desk, Plan, Shortened
from windowseat.fitting.shorten import shorten_message
from windowseat.fitting.standing import choose
from windowseat.language import terms


def room_for_turns(desk: Desk, plan: Plan) -> int:
    usage = desk.usage(plan)
    fixed = usage["system"] + usage["memory"] + usage["tools"] + desk.meter.prompt_frame
    return desk.budget.room(plan.reserve) - fixed


def small_result(desk: Desk) -> int:
    """The floor for a shortened tool result."""
    return desk.budget.span // 24


def horizon(desk: Desk) -> int:
    """Messages before this cannot be kept however they are shortened, so no work is spent on them."""
    at, filled = len(desk.messages), 0
    while at and filled <= desk.budget.span:
        at -= 1
        filled += min(desk.sizes[at], small_result(desk) // 3)
    return at


def batch_cuts(desk: Desk, plan: Plan, floor: int, singly_at_last: bool = False) -> Iterator[int]:
    """The cuts worth trying, up to `floor`.

    Blocks are measured from the start of the chat, so their edges stay put as it grows. Each is half
    the room for turns, so one cut lasts for many turns.
    """
    block = max((room_for_turns(desk, plan) - desk.budget.notes - plan.held) // 2, small_result(desk))
    steps = [at for at in desk.conversation.steps if at <= floor]
    edges, filled = [0], 0
    for start, end in pairwise(steps[:-1]):  # no batch takes the step just before the floor
        filled += sum(_weight(desk, at) for at in range(start, end))
        if filled >= block:
            edges.append(end)
            filled = 0
    cuts = edges + ([at for at in steps if at > edges[-1]] if singly_at_last else [floor])
    earliest = min(horizon(desk), floor)
    for cut in cuts:
        if cut > plan.cut and cut >= earliest and (cut == floor or desk.spare(replace(plan, cut=cut, notes=())) >= 0):
            yield cut


def lasts(desk: Desk, plan: Plan) -> bool:
    """A cut at the recent turns moves with each new one. With no room to grow, every turn would void the cache."""
    if plan.cut != desk.recent or not plan.cut or any(message.calls for message in desk.messages[plan.cut :]):
        return True
    turns = [sum(desk.sizes[start:end]) for start, end in pairwise(desk.conversation.turns[-3 * RECENT_TURNS :])]
    usual = min(median_low(turns), median_low(turns[1 - RECENT_TURNS :]))  # neither a wordy spell nor a past one counts
    return desk.spare(replace(plan, held=0)) >= GROWTH * usual


def _weight(desk: Desk, at: int) -> int:
    """Results count as shortened, or in an agent loop every step would be a block."""
    return min(desk.sizes[at], small_result(desk)) if desk.messages[at].role == "tool" else desk.sizes[at]


def condensed(desk: Desk, plan: Plan, cut: int, room_for_plain: int) -> Plan:
    notebook, memories = plan.notebook, desk.memories
    if cut != plan.cut:
        notebook = memories.notetaker.take(desk.messages, cut, bool(desk.conversation.tools), memories.known)
    opener = (desk.opener(cut),)
    unseen = (note for note in notebook.notes if note.sources != opener)
    notes = choose(unseen, desk.meter.text, desk.budget.notes, room_for_plain)
    return replace(plan, cut=cut, notes=notes, notebook=notebook)


def shortening(desk: Desk, plan: Plan, places: Iterable[int], limit: int, reason: str) -> Plan:
    """Shortens those of `places` that are over `limit`, but never the latest user message or a prefill."""
    shortened, earliest = dict(plan.shortened), horizon(desk)
    for at in places:
        message = desk.messages[at]
        size = shortened[at].size if at in shortened else desk.sizes[at]
        is_prefill = at == len(desk.messages) - 1 and message.role == "assistant"
        if size <= limit or is_prefill or (at < earliest and at != desk.opener(plan.cut)):
            continue
        if at == desk.latest:  # a client that kept a refused message has it joined to the next
            head = replace(message, parts=message.parts[: message.last_from])
            head = shorten_message(head, limit, desk.meter.text, set())
            short = replace(message, parts=head.parts + message.parts[message.last_from :])
        else:
            short = shorten_message(message, limit, desk.meter.text, _task(desk, at))
        if (smaller := desk.size(short, at)) < size:
            shortened[at] = Shortened(short.parts, tuple(call.arguments for call in short.calls), smaller, reason)
    return replace(plan, shortened=shortened)


def _task(desk: Desk, at: int) -> set[str]:
    """What a message was for. Later turns stay out of it, or each would change the prompt's front."""
    call, opener = desk.messages[at].answers, desk.opener(at)
    asked = desk.messages[opener].text if opener < at else ""
    return terms(f"{asked} {compact(list(call.arguments.values())) if call else ''}")
