"""What stands before the user's latest message. It is packed on each turn, into the room that the prefix leaves.

Recalled text is read afresh, so its tokens are priced in seconds: a candidate must be worth its wait.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import filterfalse

from windowseat.evidence import Evidence, Quote, explained, in_runs
from windowseat.fitting.plan import FitInput, Plan
from windowseat.fitting.quoting import RECALL_TITLE, Recalled
from windowseat.fitting.sources.timeline import candidate_for
from windowseat.packing import Candidate, Priority, gradually, pack
from windowseat.statements.split import RECALL_LEAD
from windowseat.tuning import TUNING

ROOM = "room for recall"
SMALL_ROOM, AMPLE = 850, 2500  # tokens
SURE_NEED = 2 / 3  # a message that is this likely to need recall waits the full time for it


def allowance(inputs: FitInput) -> int:
    return int(inputs.budget.recall * inputs.memories.recall_share)


def candidates(inputs: FitInput) -> Iterator[Candidate[str]]:
    """The room to keep free for recall, in several sizes. Only a user's message recalls, so an agent needs less."""
    steps = inputs.conversation.steps[-TUNING.recent_turns :]
    asking = sum(inputs.opener(at) == at for at in steps) / len(steps)
    most = int(allowance(inputs) * asking * TUNING.recall_kept_free)  # the rest it borrows from the turns to come
    least = min(most, max(inputs.budget.share(TUNING.least_recall_share), TUNING.least_recall))
    for tokens in gradually(min(TUNING.plain_recall, least), least):  # a long reply may leave only a part of it
        yield Candidate(ROOM, tokens, priority=Priority.NEWEST)
    for tokens in gradually(least, most) if most else ():
        yield Candidate(ROOM, tokens, TUNING.recall_room * min(AMPLE / tokens, 1))


def carried(inputs: FitInput, plan: Plan) -> dict[int, Recalled]:
    """The earlier turns' recalled text that stays: where reading its turn again would cost more than its room."""
    return {
        at: recalled
        for at, recalled in plan.recalled.items()
        if not inputs.rewinds
        or at == inputs.latest
        or not recalled.quotes
        or inputs.recall_size(recalled) < sum(map(inputs.size, range(at, min(at + 2, len(inputs.messages)))))
    }


def has_room(inputs: FitInput, plan: Plan, enough: int) -> bool:
    """Whether the plan fits, with `enough` tokens for recall or else with all that this message would recall."""
    spare = inputs.spare(plan)
    if spare >= enough or spare < 0:
        return spare >= 0
    if inputs.memories.found is None:  # the message has yet to come
        return not plan.cut
    return inputs.recall_size(_chosen(inputs, plan, allowance(inputs))) <= spare


def with_recall(inputs: FitInput, plan: Plan) -> Plan:
    if inputs.memories.found is None:
        return plan
    spare = inputs.spare(plan)
    recalled = _chosen(inputs, plan, min(spare, allowance(inputs)))
    if not recalled or inputs.recall_size(recalled) > spare:
        return plan
    return replace(plan, recalled={**plan.recalled, inputs.latest: recalled})


def _chosen(inputs: FitInput, plan: Plan, room: int) -> Recalled:
    memories = inputs.memories

    def recalled(chosen: Iterable[Evidence]) -> Recalled:
        quotes = in_runs(explained(chosen))
        return Recalled(tuple(quotes), memories.today, memories.notices)

    room = min(room, _in_time(inputs, plan))
    # In a small room the likeliest quote must be there. In a large one it will be, and many short ones hold more.
    brevity = min(TUNING.brevity * max(room / SMALL_ROOM, 1), 1)
    worthy = [candidate_for(evidence, inputs.meter.text, brevity) for evidence in _worth_their_wait(inputs, plan)]
    around = inputs.recall_size(recalled(())) + inputs.meter.text(RECALL_TITLE + RECALL_LEAD) if worthy else 0
    worthy = [replace(candidate, needs={**candidate.needs, RECALL_TITLE: around}) for candidate in worthy]
    chosen = pack(worthy, room, size=lambda some: inputs.recall_size(recalled(some)))
    if chosen:
        likeliest = sorted((candidate.source for candidate in chosen), key=lambda evidence: -evidence.value)
        return recalled(likeliest[: memories.top_k or None])
    shows_dates = plan.memory or any(note.date for note in plan.notes)
    is_told = any(earlier.today == memories.today for earlier in plan.recalled.values())
    return Recalled((), memories.today if shows_dates and not is_told else None, memories.notices)


def _in_time(inputs: FitInput, plan: Plan) -> int:
    """The tokens that this message waits for. One that is unlikely to need recall waits less."""
    wait = TUNING.long_chat_wait if plan.cut else TUNING.short_chat_wait
    need = min(inputs.memories.chance / SURE_NEED, 1)
    return max(int(inputs.budget.read_in_time * wait * need), TUNING.plain_recall)


def _worth_their_wait(inputs: FitInput, plan: Plan) -> Iterator[Evidence]:
    """What was found, without what the prompt's turns hold already."""
    if not inputs.memories.found:
        return
    whole = {at for at in inputs.kept(plan) if at not in plan.shortened}
    said = {inputs.messages[at].own_text.strip() for at in whole}
    runs = [run for recalled in plan.recalled.values() for run in recalled.quotes]
    in_prefix = {quote.key for quote in plan.memory}
    has_files = any(kept.kind == "view" for kept in plan.working_set)
    noted = {note.text for note in plan.notes if note.rule}  # other notes lie too far from a question to answer it

    def is_shown(quote: Quote) -> bool:
        return quote.at in whole or any(r.message == quote.message and r.start <= quote.start < r.stop for r in runs)

    def is_stale_step(quote: Quote) -> bool:
        """An old call or result may show a file as it no longer is. The working set has the newest view."""
        message = None if quote.at is None else inputs.messages[quote.at]
        return has_files and message is not None and bool(message.calls or message.role == "tool")

    for found in inputs.memories.found:
        first = found.quotes[0]
        if is_stale_step(first) or is_shown(first) or in_runs(found.quotes)[0].text in said:
            continue
        is_repeated = any(quote.key in in_prefix or quote.text in noted for quote in found.quotes)
        # The newest is repeated all the same, or an old value would be what stands nearest to the question.
        later = [*(quote for quote in found.later[:-1] if quote.key not in in_prefix), *found.later[-1:]]
        evidence = replace(
            found,
            value=found.value * TUNING.repeated_quote if is_repeated else found.value,
            frame=tuple(filterfalse(is_shown, found.frame)),
            later=tuple(filterfalse(is_shown, later)),
        )
        seconds = sum(inputs.meter.text(quote.text) for quote in evidence.whole) / inputs.budget.speed
        if evidence.value >= TUNING.worth_a_second * seconds:
            yield evidence
