"""The two things that can happen to history: it is condensed into notes, or shortened in place."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

from windowseat.conversation import compact
from windowseat.fitting.plan import Desk, Plan, Shortened
from windowseat.fitting.shorten import shorten_message
from windowseat.fitting.standing import choose
from windowseat.language import terms
from windowseat.memory import take_notes


def room_for_turns(desk: Desk, plan: Plan) -> int:
    usage = desk.usage(plan)
    return desk.budget.window - plan.reserve - usage["system"] - usage["tools"] - desk.meter.prompt_frame


def small_result(desk: Desk) -> int:
    """The floor for a shortened tool result."""
    return desk.budget.window // 24


def batch_cuts(desk: Desk, plan: Plan, floor: int, singly_at_last: bool = False) -> Iterator[int]:
    """The cuts worth trying, up to `floor`.

    Blocks are measured from the start of the chat, so their edges stay put as it grows. Each is half
    the room for turns, so one cut lasts for many turns.
    """
    block = max((room_for_turns(desk, plan) - desk.budget.notes) // 2, small_result(desk))
    steps = [at for at in desk.conversation.steps if at <= floor]
    edges, filled = [0], 0
    for start, end in pairwise(steps[:-1]):  # no batch takes the step just before the floor
        filled += sum(_weight(desk, at) for at in range(start, end))
        if filled >= block:
            edges.append(end)
            filled = 0
    cuts = edges + ([at for at in steps if at > edges[-1]] if singly_at_last else [floor])
    for cut in cuts:
        hopeless = desk.spare(replace(plan, cut=cut, notes=())) < 0
        if cut > plan.cut and (cut == floor or not hopeless):
            yield cut


def _weight(desk: Desk, at: int) -> int:
    """Results count as shortened, or in an agent loop every step would be a block."""
    return min(desk.sizes[at], small_result(desk)) if desk.messages[at].role == "tool" else desk.sizes[at]


def condensed(desk: Desk, plan: Plan, cut: int, room_for_plain: int) -> Plan:
    notebook = plan.notebook if cut == plan.cut else take_notes(desk.messages, cut, bool(desk.conversation.tools))
    opener = (desk.opener(cut),)
    unseen = (note for note in notebook.notes if note.sources != opener)
    notes = choose(unseen, desk.meter.text, desk.budget.notes, room_for_plain)
    return replace(plan, cut=cut, notes=notes, notebook=notebook)


def shortening(desk: Desk, plan: Plan, places: Iterable[int], limit: int, reason: str) -> Plan:
    """Shortens those of `places` that are over `limit`, but never the latest user message or a prefill."""
    shortened = dict(plan.shortened)
    for at in places:
        message = desk.messages[at]
        current = shortened[at].message if at in shortened else message
        is_prefill = at == len(desk.messages) - 1 and message.role == "assistant"
        if at == desk.latest or is_prefill or desk.meter.message(current) <= limit:
            continue
        short = shorten_message(message, limit, desk.meter.text, _task(desk, at))
        if desk.meter.message(short) < desk.meter.message(current):
            shortened[at] = Shortened(short, reason)
    return replace(plan, shortened=shortened)


def _task(desk: Desk, at: int) -> set[str]:
    """What a message was for. Later turns stay out of it, or each would change the prompt's front."""
    call, opener = desk.messages[at].answers, desk.opener(at)
    asked = desk.messages[opener].text if opener < at else ""
    return terms(f"{asked} {compact(list(call.arguments.values())) if call else ''}")
