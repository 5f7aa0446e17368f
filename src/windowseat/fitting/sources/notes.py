"""Notes on what the prompt no longer shows."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from windowseat.fitting.focus import texts_of
from windowseat.fitting.notes_block import FOOT, HEAD, later_line, note_line
from windowseat.fitting.plan import FitInput, OmittedNotes, Plan
from windowseat.fitting.sources.working_set import WorkingSet
from windowseat.notes import Note
from windowseat.notes.extractor import instruction_notes
from windowseat.notes.note import CHANGED, EVEN_ODDS
from windowseat.notes.steps import UNNAMED
from windowseat.packing import Candidate, Sizes, Tier, pack
from windowseat.tokens import Count
from windowseat.tuning import TUNING

RETIRED_SHOWN = 50
SURE = EVEN_ODDS + 1.5  # the score of a note that binds, such as a clear decision, or a path that keeps coming up


def extract_all(inputs: FitInput, work: WorkingSet) -> list[Note]:
    """Notes on the whole history, since it is not known yet which turns will stay."""
    memories = inputs.memories
    end = inputs.latest if inputs.latest == len(inputs.messages) - 1 else len(inputs.messages)
    found = memories.extractor.extract(inputs.conversation, end, memories.for_notes) if end else ()
    changed = work.changed
    files = [Note("fact", path, "tool", (at,), 2 * EVEN_ODDS, field=CHANGED) for path, at in reversed(changed.items())]
    names = [
        Note("fact", name, "tool", (at,), EVEN_ODDS + math.log(TUNING.name * uses), field=UNNAMED)
        for name, at, uses in work.names()
    ]
    listed = {*changed, *(note.text for note in names)}
    return [*files, *(name for name in names if name.text not in changed), *(n for n in found if n.text not in listed)]


def candidates(notes: Iterable[Note], room: int, count: Count) -> list[Candidate[Note]]:
    """The best of them, up to `room`."""
    return pack((_candidate(note, count) for note in notes), room)


def with_notes(inputs: FitInput, plan: Plan, notes: Iterable[Note], room: int, last: Plan | None) -> Plan:
    """`last` is the plan that this one follows, if the server may still have its notes in the cache."""
    offered, count = _unshown(inputs, notes, plan), inputs.meter.text
    best = candidates(offered, room, count)
    if last and last.notes and len(best) < len(offered) and not plan.working_set:  # an agent's are soon stale
        best = _grown(offered, last, room, count) or candidates(offered, int(room * TUNING.notes_refill), count)
    chosen = [candidate.source for candidate in best]
    shown = set(chosen)
    rest = [note for note in offered if note not in shown]
    retired = sorted((note for note in rest if note.is_probably_changed), key=lambda note: note.sources)
    rules = sum(note.rule and not note.is_probably_changed for note in rest)
    omitted = OmittedNotes(tuple(retired[-RETIRED_SHOWN:]), len(rest) - len(retired), rules)
    return replace(plan, notes=tuple(chosen), omitted=omitted)


def _grown(offered: Sequence[Note], last: Plan, room: int, count: Count) -> list[Candidate[Note]]:
    """The last notes and the new ones that are as good, if they all fit. The server then reads only the new ones."""
    texts = {note.text for note in last.notes}
    held = [note for note in offered if note.text in texts]
    bar = last.notes[-1].score  # they are in the order of their worth
    new = [note for note in offered if note.text not in texts and note.sources[-1] >= last.cut]
    wanted = [*held, *(note for note in new if note.score >= bar or _tier(note) is Tier.RULE)]
    chosen = candidates(wanted, room, count)
    return chosen if len(chosen) == len(wanted) else []


def _unshown(inputs: FitInput, notes: Iterable[Note], plan: Plan) -> list[Note]:
    """Those that tell what the rest of the prompt does not."""
    kept = set(inputs.kept(plan))
    shown = "\n".join(text for at in kept for text in texts_of(inputs.shown(plan, at)))
    remembered = {quote.text for quote in plan.memory}

    def is_shown(note: Note) -> bool:
        if note.field:
            return note.field != CHANGED and _holds_whole(shown, note.text)
        if note.sources[-1] not in kept or note.sources[0] not in kept:
            return note.text in remembered
        return note.sources[0] not in plan.shortened or note.speaker == "tool" or note.text in shown

    return [*instruction_notes(inputs.conversation, kept), *(note for note in notes if not is_shown(note))]


def _holds_whole(text: str, identifier: str) -> bool:
    return identifier in text and bool(re.search(rf"(?<![^\W_]){re.escape(identifier)}(?![^\W_])", text))


def _candidate(note: Note, count: Count) -> Candidate[Note]:
    """A line is paid for once, though it be a note of its own and the later word on several others."""
    value = 1 / (1 + math.exp(EVEN_ODDS - note.score))
    if note.is_probably_changed:
        value *= TUNING.changed_note
    if note.speaker == "tool":
        value += TUNING.step_note
    needs: Sizes = {HEAD: count(f"{HEAD}\n{FOOT}") + 2}
    if note.field:
        needs["field", note.field] = count(f"- {note.field}:") + 1
        return Candidate(note, count(f" {note.text}"), value, _tier(note), needs)
    needs |= {("line", later.text): count(later_line(later)) + 1 for later in note.later}
    needs["line", note.text] = count(note_line(note)) + 1
    return Candidate(note, 0, value, _tier(note), needs)


def _tier(note: Note) -> Tier:
    if note.speaker == "tool":
        is_likely = note.field != UNNAMED or note.score >= SURE
        return Tier.BINDING if note.field and is_likely else Tier.USEFUL
    if note.score < EVEN_ODDS or note.is_probably_changed:
        return Tier.NOTE
    if note.rule:
        return Tier.RULE
    return Tier.BINDING if note.score >= SURE else Tier.NOTE
