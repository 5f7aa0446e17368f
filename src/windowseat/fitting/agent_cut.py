"""Cuts an agent's run down to its working set, whose messages stay in place however far the cut moves past them.

An agent leaves no idle time for a warm-up. So the cut is deep, and the prompt then only grows for several steps.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile
from operator import itemgetter

from windowseat.fitting.focus import Focus, focus_on, texts_of
from windowseat.fitting.history import cut_to, room_for_turns, small_result
from windowseat.fitting.notes_block import choose
from windowseat.fitting.plan import FitInput, Kept, Plan, Shortened
from windowseat.fitting.shorten import fair_share
from windowseat.fitting.shorten_source import weighed
from windowseat.fitting.working_set import STEPS_READ, VIEWS, WorkingSet
from windowseat.notes import Note
from windowseat.notes.note import CHANGED
from windowseat.notes.source import lines_of
from windowseat.selection import select

# Shares of the room for steps:
FILLED = 0.64  # by a cut
NEWEST, LOG = 0.55, 0.18  # for a newest step that cannot stay whole, and for a newest result that shows no file
OLDER = 0.3  # for the steps before it, at least
TASK, REQUESTS, PLAN, FAILURE = 0.4, 0.06, 0.2, 0.1
NOTES, NOTES_WITHOUT_FILES = 0.08, 0.75  # a file can be read again, but a booking's number must be kept
CALLS = 0.25  # of the notes beside files. The rest is for names.

FOCUS = 8  # the last replies, by which a stretch is judged
CHANGE = 100.0  # the score of a changed file's note
MASKED, TOO_LARGE = "the model has already answered it", "it would leave no room for the working set"

Forms = dict[int, Shortened | None]  # the messages that stay. None is for a whole one.


def agent_cuts(inputs: FitInput, plan: Plan) -> Iterator[Plan]:
    """The last one keeps no step but the newest and those that must stay."""
    latest = plan.shortened[inputs.latest].size if inputs.latest in plan.shortened else inputs.sizes[inputs.latest]
    room = max(room_for_turns(inputs, plan) - inputs.budget.headroom - plan.held - latest, 0)
    if not inputs.memories.has_epochs and inputs.latest < (edge := _last_edge(inputs, room * (1 - FILLED))):
        yield _Cut(inputs, room, edge).made_in(plan, FILLED)
    cut = _Cut(inputs, room, len(inputs.messages))
    yield cut.made_in(plan, FILLED)
    yield cut.made_in(plan, 0)


def _last_edge(inputs: FitInput, growth: float) -> int:
    """With no epoch to remember it, a cut is made as it was when the steps last outgrew their room."""
    edge, filled = 0, 0
    for start, end in pairwise([*inputs.conversation.steps, len(inputs.messages)]):
        if (filled := filled + sum(inputs.sizes[start:end])) > growth:
            edge, filled = end, 0
    return edge


class _Cut:
    """Shares `room` among the messages before `end`. The latest user message has its own."""

    def __init__(self, inputs: FitInput, room: int, end: int) -> None:
        self._inputs, self._room, self._end, self._small = inputs, room, end, small_result(inputs)
        self._set = WorkingSet(inputs, end)
        self._has_files = any(action.paths for action in self._set.actions.values())
        self._steps = [at for at in inputs.conversation.steps if at < end]
        self._requests = list(self._set.requests())
        self._tasks = [at for at, is_task in self._requests if is_task]

    def made_in(self, plan: Plan, filled: float) -> Plan:
        inputs, cut = self._inputs, self._steps[-1]
        notes = min(int(self._room * (NOTES if self._has_files else NOTES_WITHOUT_FILES)), inputs.budget.notes)
        forms = self._with_newest(self._required(), self._room - notes)
        least = self._size(forms) + self._room * OLDER if filled else 0
        most = int(min(max(self._room * filled - notes, least), self._room - notes))
        forms, cut = self._with_steps(forms, cut, most, count=1)
        forms, views = self._with_views(forms, most)
        forms, cut = self._with_steps(forms, cut, most, STEPS_READ)
        forms[inputs.latest] = plan.shortened.get(inputs.latest)
        plan = replace(
            plan,
            cut=cut,
            earlier=tuple(sorted(at for at in forms if at < cut)),
            shortened={at: short for at, short in forms.items() if short},
            working_set=(
                *(Kept("task", at) for at in self._tasks),
                *(Kept("plan", self._call_of(at)) for at in self._set.plan),
                *(Kept("failure", at) for at in [self._set.failure] if at is not None),
                *(Kept("view", at, self._set.actions[at].paths[0]) for at in views),
            ),
        )
        return self._with_notes(plan, forms, notes)

    def _required(self) -> Forms:
        forms, room = Forms(), self._room * REQUESTS
        for at, is_task in self._requests:
            if is_task or (room := room - self._inputs.sizes[at] - self._small // 4) >= 0:
                forms = self._with(forms, at, int(self._room * TASK))
        for at in self._set.plan:
            forms = self._with(self._with(forms, at, self._small // 4), self._call_of(at), int(self._room * PLAN))
        if (failed := self._set.failure) is not None and failed < self._steps[-1]:
            forms = self._with(forms, failed, max(int(self._room * FAILURE), self._small // 2))
        return forms

    def _with_newest(self, forms: Forms, room: int) -> Forms:
        """Whole, if it can be."""
        inputs, start = self._inputs, self._steps[-1]
        newest = [at for at in range(start - (start == inputs.latest > 0), self._end) if at != inputs.latest]
        forms = self._with(forms, newest[0], 0) if newest else forms
        room -= self._size({at: short for at, short in forms.items() if at not in newest})
        if sum(sizes := [inputs.sizes[at] for at in newest]) > room:
            room = max(fair_share(sizes, min(room, int(self._room * NEWEST))), self._small // 2)
        for at in newest:
            is_log = self._has_files and at in self._set.actions and not self._set.actions[at].paths
            limit = min(room, max(int(self._room * LOG), 2 * self._small)) if is_log else room
            forms = forms | {at: cut_to(inputs, at, limit, self._focus(at), TOO_LARGE)}
        return forms

    def _with_steps(self, forms: Forms, cut: int, most: int, count: int) -> tuple[Forms, int]:
        """Up to `count` steps before the cut, with their results masked, and the cut before them."""
        for start in [at for at in self._steps if at < cut][: -count - 1 : -1]:
            more = forms
            for at in range(start, cut):
                more = self._with(more, at, self._small // 2)
            if self._size(more) > most:
                break
            forms, cut = more, start
        return forms, cut

    def _with_views(self, forms: Forms, most: int) -> tuple[Forms, list[int]]:
        """All their stretches compete for the room, so a long view of little use crowds out no other."""
        stretches, views, frame = list[tuple[float, int, int]](), list[int](), self._small // 4
        for at, odds in self._set.views().items():
            if self._shown_in(at) in forms and (at >= self._steps[-1] or not forms[self._shown_in(at)]):
                views.append(at)
            else:
                found = weighed(self._set.text_of(at), 2 * self._small, self._inputs.meter.text, self._focus(at))
                stretches += ((value**0.6 * odds, tokens, at) for value, tokens in found if value)

        def cost(stretch: tuple[float, int, int], chosen: Sequence[tuple[float, int, int]]) -> int:
            _, tokens, at = stretch
            return tokens + frame * (at not in forms and all(other != at for *_, other in chosen))

        limits = Counter[int]()
        for _, tokens, at in select(stretches, most - self._size(forms), value=itemgetter(0), cost=cost):
            limits[at] += tokens
        for at, limit in limits.items():
            if self._size(more := self._with(forms, self._shown_in(at), limit + frame)) <= most + frame * 4:
                forms = more
                views.append(at)
        return forms, views

    def _with_notes(self, plan: Plan, forms: Forms, room: int) -> Plan:
        """On what the prompt no longer shows. An agent's running commentary is soon out of date, so it gets none."""
        inputs = self._inputs
        ranked = inputs.memories.extractor.extract(inputs.conversation, self._end, inputs.memories.for_notes)
        changed = self._set.changed
        shown = " ".join([*changed, *(text for at in forms for text in texts_of(inputs.shown(plan, at)))])

        def is_news(note: Note) -> bool:
            if note.speaker == "tool" and not note.field:
                return note.sources[-1] not in forms and changed.keys().isdisjoint(self._paths_at(note.sources[-1]))
            return note.text not in shown and (note.speaker != "assistant" or bool(note.answer))

        files = [Note("fact", path, "tool", (at,), CHANGE, field=CHANGED) for path, at in reversed(changed.items())]
        room += min(sum(map(inputs.meter.text, changed)), self._small)
        news, count = list(filter(is_news, ranked)), inputs.meter.text
        if self._has_files:
            on_calls = choose([note for note in news if note.speaker == "tool"], count, room, int(room * CALLS))
            shown += " ".join(note.text for note in on_calls)
            news = [*(note for note in news if note.speaker != "tool"), *on_calls, *filter(is_news, self._set.names())]
        return replace(plan, ranked=ranked, notes=choose([*files, *news], count, room, room))

    def _with(self, forms: Forms, at: int, limit: int) -> Forms:
        """Also that message, and the least that keeps the roles in order: its step, and its turn's two ends."""
        inputs = self._inputs
        opener = inputs.opener(at)
        end = next((turn for turn in inputs.conversation.turns if turn > at), None)
        limits = dict.fromkeys([*self._step_of(at), *(self._step_of(end - 1) if end else ())], self._small // 4)
        forms = dict(forms)
        for place, most in (limits | {opener: self._small // 2} | {at: max(limit, self._small // 4)}).items():
            is_enough = place in forms and (not (short := forms[place]) or short.size >= most)
            if place != inputs.latest and not is_enough and (place == at or place not in forms):
                is_near = inputs.sizes[place] <= most + min(most // 4, self._small // 2)  # a cut would gain little
                forms[place] = None if is_near else cut_to(inputs, place, most, self._focus(place), MASKED)
        return forms

    def _focus(self, at: int) -> Focus:
        inputs, actions = self._inputs, self._set.actions
        replies = [place for place in range(self._end) if inputs.messages[place].role == "assistant"][-FOCUS:]
        failed = [place for place in [self._set.failure] if place is not None and place != at]
        wanted_by = [*self._tasks, *replies[:-1], inputs.latest, *failed, *replies[-1:]]
        focus = focus_on(inputs, at, [inputs.messages[place] for place in wanted_by])
        view = next((place for place in self._step_of(at) if place >= at and self._paths_at(place)), None)
        if view is None or (view != at and not self._set.is_in_call(view)):
            return focus
        later = self._set.after(view)
        repeated = {line.code.strip() for place in later[-VIEWS:] for line in lines_of(self._set.text_of(place))}
        replaced = [old for place in later for old in actions[place].replaced]
        return replace(focus, replaced=replaced, repeated=repeated, is_file=actions[view].kind == "view")

    def _size(self, forms: Forms) -> int:
        return sum(short.size if short else self._inputs.sizes[at] for at, short in forms.items())

    def _paths_at(self, at: int) -> tuple[str, ...]:
        return self._set.actions[at].paths if at in self._set.actions else ()

    def _shown_in(self, view: int) -> int:
        return self._call_of(view) if self._set.is_in_call(view) else view

    def _call_of(self, at: int) -> int:
        return next(place for place in range(at, -1, -1) if self._inputs.messages[place].role != "tool")

    def _step_of(self, at: int) -> list[int]:
        """A reply with the results of its calls, or a user's message alone."""
        call, messages = self._call_of(at), self._inputs.messages
        return [call, *takewhile(lambda place: messages[place].role == "tool", range(call + 1, len(messages)))]
