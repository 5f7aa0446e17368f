"""The two things that can happen to history: it is condensed into notes, or shortened in place."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from statistics import median_low

from windowseat.conversation import Message
from windowseat.fitting.budget import GROWTH, RECENT_TURNS
from windowseat.fitting.focus import Focus, focus_on
from windowseat.fitting.notes_block import choose
from windowseat.fitting.plan import FitInput, Plan, Shortened
from windowseat.fitting.shorten import shorten_message
from windowseat.notes.actions import action_of
from windowseat.notes.source import is_source


def room_for_turns(inputs: FitInput, plan: Plan) -> int:
    usage = inputs.usage(plan)
    fixed = usage["system"] + usage["memory"] + usage["tools"] + inputs.meter.prompt_frame
    return inputs.budget.room(plan.reserve) - fixed


def small_result(inputs: FitInput) -> int:
    """The floor for a shortened tool result."""
    return inputs.budget.span // 24


def horizon(inputs: FitInput) -> int:
    """Messages before this cannot be kept however they are shortened, so no work is spent on them."""
    at, filled = len(inputs.messages), 0
    while at and filled <= inputs.budget.span:
        at -= 1
        filled += min(inputs.sizes[at], small_result(inputs) // 3)
    return at


def batch_cuts(inputs: FitInput, plan: Plan, floor: int, singly_at_last: bool = False) -> Iterator[int]:
    """The cuts worth trying, up to `floor`.

    Blocks are measured from the start of the chat, so their edges stay put as it grows. Each is half
    the room for turns, so one cut lasts for many turns.
    """
    block = max((room_for_turns(inputs, plan) - inputs.budget.notes - plan.held) // 2, small_result(inputs))
    steps = [at for at in inputs.conversation.steps if at <= floor]
    edges, filled = [0], 0
    for start, end in pairwise(steps[:-1]):  # no batch takes the step just before the floor
        filled += sum(_weight(inputs, at) for at in range(start, end))
        if filled >= block:
            edges.append(end)
            filled = 0
    cuts = edges + ([at for at in steps if at > edges[-1]] if singly_at_last else [floor])
    earliest = min(horizon(inputs), floor)
    for cut in cuts:
        if (
            cut > plan.cut
            and cut >= earliest
            and (cut == floor or inputs.spare(replace(plan, cut=cut, notes=(), growth=0)) >= 0)
        ):
            yield cut


def _growth(inputs: FitInput, cut: int) -> int:
    """A cut at the recent turns moves with each new one. With no room to grow, every turn would void the cache."""
    if cut != inputs.recent or not cut or any(message.calls for message in inputs.messages[cut:]):
        return 0
    turns = [sum(inputs.sizes[start:end]) for start, end in pairwise(inputs.conversation.turns[-3 * RECENT_TURNS :])]
    usual = min(median_low(turns), median_low(turns[1 - RECENT_TURNS :]))  # neither a wordy spell nor a past one counts
    return GROWTH * usual


def _weight(inputs: FitInput, at: int) -> int:
    """Results count as shortened, or in an agent loop every step would be a block."""
    return min(inputs.sizes[at], small_result(inputs)) if inputs.messages[at].role == "tool" else inputs.sizes[at]


def condensed(inputs: FitInput, plan: Plan, cut: int, room_for_plain: int) -> Plan:
    ranked, memories = plan.ranked, inputs.memories
    if cut != plan.cut:
        ranked = memories.extractor.extract(inputs.conversation, cut, memories.for_notes)
    opener = (inputs.opener(cut),)
    remembered = {quote.text for quote in plan.memory}
    unseen = [note for note in ranked if note.sources != opener and note.text not in remembered]
    notes = choose(unseen, inputs.meter.text, inputs.budget.notes, room_for_plain)
    return replace(plan, cut=cut, notes=notes, ranked=ranked, growth=_growth(inputs, cut))


def shortening(inputs: FitInput, plan: Plan, places: Iterable[int], limit: int, reason: str) -> Plan:
    """Shortens those of `places` that are over `limit`."""
    shortened, earliest = dict(plan.shortened), horizon(inputs)
    for at in places:
        size = shortened[at].size if at in shortened else inputs.sizes[at]
        if size > limit and (at >= earliest or at == inputs.opener(plan.cut) or at in plan.earlier):
            short = cut_to(inputs, at, limit, _focus(inputs, at), reason)
            shortened |= {at: short} if short and short.size < size else {}
    return replace(plan, shortened=shortened)


def cut_to(inputs: FitInput, at: int, limit: int, focus: Focus, reason: str) -> Shortened | None:
    """None where nothing is gained. The latest user message and a prefill stay whole."""
    message = inputs.messages[at]
    if inputs.sizes[at] <= limit or (at == len(inputs.messages) - 1 and message.role == "assistant"):
        return None
    if at == inputs.latest:  # a client that kept a refused message has it joined to the next
        head = shorten_message(
            replace(message, parts=message.parts[: message.last_from]), limit, inputs.meter.text, focus
        )
        short = replace(message, parts=head.parts + message.parts[message.last_from :])
    else:
        short = shorten_message(message, limit, inputs.meter.text, focus)
    size = inputs.size(short, at)
    return (
        Shortened(short.parts, tuple(call.arguments for call in short.calls), size, reason)
        if size < inputs.sizes[at]
        else None
    )


def _focus(inputs: FitInput, at: int) -> Focus:
    """Later turns stay out of it, or each would change the prompt's prefix. But a pasted file is there for them."""
    message, opener = inputs.messages[at], inputs.opener(at)
    if message.answers:
        focus = focus_on(inputs, at, [inputs.messages[opener], Message("assistant", calls=(message.answers,))])
        return replace(focus, is_file=action_of(message).kind == "view")
    if message.role == "user":
        return focus_on(
            inputs, at, [inputs.messages[inputs.latest]] * (at < inputs.latest and is_source(message.own_text))
        )
    return focus_on(inputs, at, [inputs.messages[opener]])
