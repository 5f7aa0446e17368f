"""What memory puts into the prefix.

The choice only grows while it has room, so that one chat after another finds it in the server's cache. When it is
full, it is chosen anew, down to a mark that leaves room to grow again.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from zlib import crc32

from windowseat.evidence import Evidence, Quote, explained
from windowseat.fitting.plan import FitInput, TimelineChoice
from windowseat.fitting.quoting import MEMORY_FOOT, MEMORY_HEAD, date_line, line_of, quote
from windowseat.packing import Candidate, Priority, Sizes, pack
from windowseat.tokens import Count
from windowseat.tuning import TUNING

USUAL_QUOTE = 15  # tokens


def choose(inputs: FitInput) -> TimelineChoice:
    """The last choice and all that is new since, unless that no longer fits or something else has changed."""
    offered, last, room = inputs.memories.timeline, inputs.last_timeline, inputs.budget.timeline
    shown, chosen = set(last.chosen), list(offered)
    if last.room == room and last.checksum == _checksum(e for e in offered if e.number <= last.newest):
        chosen = [e for e in offered if e.is_required or e.quotes[0].key in shown or e.number > last.newest]
    if len(_within(chosen, room, inputs.meter.text)) < len(chosen):
        refilled = _within(offered, int(room * TUNING.timeline_refill), inputs.meter.text)
        chosen = [candidate.source for candidate in refilled]
    newest = max((evidence.number for evidence in offered), default=0)
    return TimelineChoice(room, tuple(evidence.quotes[0].key for evidence in chosen), newest, _checksum(offered))


def chosen_by(timeline: TimelineChoice, offered: Sequence[Evidence]) -> list[Evidence]:
    keys = set(timeline.chosen)
    return [evidence for evidence in offered if evidence.quotes[0].key in keys]


def candidates(inputs: FitInput, timeline: TimelineChoice) -> list[Candidate[Evidence]]:
    """What is left of the timeline once a chat needs the room."""
    count = inputs.meter.text
    lean = _within(chosen_by(timeline, inputs.memories.timeline), inputs.budget.lean_timeline, count)
    block: Sizes = {MEMORY_HEAD: count(f"{MEMORY_HEAD}\n{MEMORY_FOOT}")}
    weighed = [candidate_for(candidate.source, count) for candidate in lean]
    return [replace(candidate, needs={**candidate.needs, **block}) for candidate in weighed]


def candidate_for(evidence: Evidence, count: Count, brevity: float = TUNING.brevity) -> Candidate[Evidence]:
    """Evidence as a candidate. Its quotes share a speaker's name within a message, and a date within a day."""
    needs = Sizes()
    for part in evidence.whole:
        needs[part.key] = count(quote(part.text))
        needs[part.message, part.speaker, part.label] = count(line_of(replace(part, text="", joint=""))) + 1
        if not part.label:
            needs[part.date] = count(date_line(part.date)) + 1
    length = sum(len(part.text.encode()) + 20 for part in evidence.whole) / 4
    value = evidence.value * (USUAL_QUOTE / length) ** brevity
    return Candidate(evidence, 0, value, Priority.REQUIRED if evidence.is_required else Priority.BINDING, needs)


def quotes_of(chosen: Iterable[Evidence]) -> tuple[Quote, ...]:
    parts = sorted(explained(chosen), key=lambda part: bool(part.label))
    quotes = {part.key: part for part in parts}  # a pin may begin where a fact does, and must win
    return tuple(sorted(quotes.values(), key=lambda part: (part.order, part.key)))


def _within(offered: Sequence[Evidence], room: int, count: Count) -> list[Candidate[Evidence]]:
    """Pins come on top of the room."""
    pins = [Candidate(evidence, 0, priority=Priority.REQUIRED) for evidence in offered if evidence.is_required]
    return pack([*pins, *(candidate_for(evidence, count) for evidence in offered if not evidence.is_required)], room)


def _checksum(offered: Iterable[Evidence]) -> int:
    return sum(crc32(evidence.quotes[0].id.encode()) for evidence in offered)
