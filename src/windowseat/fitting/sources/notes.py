"""Notes on what the prompt no longer shows."""

import math
import re
from collections.abc import Container
from dataclasses import replace

from windowseat.fitting.agent_run import AgentRun
from windowseat.fitting.focus import texts_of
from windowseat.fitting.notes_block import FOOT, HEAD, later_line, note_line
from windowseat.fitting.plan import FitInput, OmittedNotes, Plan
from windowseat.notes import Note
from windowseat.notes.extractor import instruction_notes
from windowseat.notes.note import CHANGED, EVEN_ODDS
from windowseat.notes.steps import UNNAMED
from windowseat.packing import Candidate, Priority, Sizes, pack, total
from windowseat.tokens import Count
from windowseat.tuning import TUNING

RETIRED_SHOWN = 50
SURE = EVEN_ODDS + 1.5  # the score of a note that binds, such as a clear decision, or a path that keeps coming up


class Notes:
    """Proposes notes on the whole history, since it is not known yet which turns will stay.

    `last` is the plan until now, if the server may still have its notes in the cache.
    """

    def __init__(self, inputs: FitInput, run: AgentRun, last: Plan | None) -> None:
        self._inputs, self._last = inputs, last
        self._all = [_candidate(note, inputs.meter.text) for note in _extracted(inputs, run)]

    def candidates(self) -> list[Candidate[Note]]:
        """Only the best few of the sure notes on speech bind, or a long reply would leave recall no room."""
        room = self._inputs.budget.notes
        chosen = pack([*self._instructions(kept=()), *self._all], room)
        best = {candidate.source for candidate in pack(chosen, int(room * TUNING.binding_notes))}
        return [candidate if candidate.source in best else _as_doubtful(candidate) for candidate in chosen]

    def added_to(self, plan: Plan, room: int) -> Plan:
        """The plan with the best notes that tell what the rest of its prompt does not."""
        offered = self._unshown(plan)
        wanted = offered
        if self._last and self._last.notes and not plan.working_set and total(offered) > room:  # an agent's go stale
            wanted = _grown(offered, self._last)
            if not wanted or total(wanted) > room:
                wanted = offered
                room = int(room * TUNING.notes_refill)
        chosen = dict.fromkeys(candidate.source for candidate in pack(wanted, room))
        rest = [candidate.source for candidate in offered if candidate.source not in chosen]
        retired = sorted((note for note in rest if note.is_probably_changed), key=lambda note: note.sources)
        rules = sum(note.rule and not note.is_probably_changed for note in rest)
        omitted = OmittedNotes(tuple(retired[-RETIRED_SHOWN:]), len(rest) - len(retired), rules)
        return replace(plan, notes=tuple(chosen), omitted=omitted)

    def _instructions(self, kept: Container[int]) -> list[Candidate[Note]]:
        notes = instruction_notes(self._inputs.conversation, kept)
        return [_candidate(note, self._inputs.meter.text) for note in notes]

    def _unshown(self, plan: Plan) -> list[Candidate[Note]]:
        kept = set(self._inputs.kept(plan))
        shown = "\n".join(text for at in kept for text in texts_of(self._inputs.shown(plan, at)))
        remembered = {quote.text for quote in plan.memory}

        def is_shown(note: Note) -> bool:
            if note.field:
                return note.field != CHANGED and _holds_whole(shown, note.text)
            if note.sources[-1] not in kept or note.sources[0] not in kept:
                return note.text in remembered
            return note.sources[0] not in plan.shortened or note.speaker == "tool" or note.text in shown

        return [*self._instructions(kept), *(candidate for candidate in self._all if not is_shown(candidate.source))]


def _extracted(inputs: FitInput, run: AgentRun) -> list[Note]:
    """The files that were changed, the names that came up, and what the extractor finds."""
    memories, changed = inputs.memories, run.changed
    end = inputs.latest if inputs.latest == len(inputs.messages) - 1 else len(inputs.messages)
    found = memories.extractor.extract(inputs.conversation, end, memories.for_notes) if end else ()
    files = [Note("fact", path, "tool", (at,), 2 * EVEN_ODDS, field=CHANGED) for path, at in reversed(changed.items())]
    names = [
        Note("fact", name, "tool", (at,), EVEN_ODDS + math.log(TUNING.name * uses), field=UNNAMED)
        for name, at, uses in run.names()
        if name not in changed
    ]
    listed = {note.text for note in (*files, *names)}
    return [*files, *names, *(note for note in found if note.text not in listed)]


def _grown(offered: list[Candidate[Note]], last: Plan) -> list[Candidate[Note]]:
    """The last notes, and the new ones that are as good. If they all fit, the server reads only the new ones."""
    texts = {note.text for note in last.notes}
    bar = last.notes[-1].score  # they are in the order of their worth
    held = [candidate for candidate in offered if candidate.source.text in texts]
    new = (c for c in offered if c.source.text not in texts and c.source.sources[-1] >= last.cut)
    return [
        *held,
        *(candidate for candidate in new if candidate.source.score >= bar or candidate.priority is Priority.RULE),
    ]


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
        return Candidate(note, count(f" {note.text}"), value, _priority(note), needs)
    needs |= {("line", later.text): count(later_line(later)) + 1 for later in note.later}
    needs["line", note.text] = count(note_line(note)) + 1
    return Candidate(note, 0, value, _priority(note), needs)


def _as_doubtful(candidate: Candidate[Note]) -> Candidate[Note]:
    is_sure_speech = candidate.priority is Priority.BINDING and candidate.source.speaker != "tool"
    return replace(candidate, priority=Priority.NOTE) if is_sure_speech else candidate


def _priority(note: Note) -> Priority:
    if note.speaker == "tool":
        is_likely = note.field != UNNAMED or note.score >= SURE
        return Priority.BINDING if note.field and is_likely else Priority.USEFUL
    if note.score < EVEN_ODDS or note.is_probably_changed:
        return Priority.NOTE
    if note.rule:
        return Priority.RULE
    return Priority.BINDING if note.score >= SURE else Priority.NOTE
