"""An agent's working set. Its messages stay in place, however far the cut moves past them."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from windowseat.fitting.agent_run import VIEWS, AgentRun
from windowseat.fitting.focus import READ_RESULT, Focus, weights_of
from windowseat.fitting.plan import FitInput, Kept
from windowseat.fitting.shorten_source import weighed
from windowseat.fitting.sources.turns import Turns
from windowseat.notes.source import ID_BYTES, lines_of
from windowseat.packing import Candidate, Priority, Sizes, gradually
from windowseat.tuning import TUNING

DAMPING = 0.6  # twice the shared words do not make a stretch twice as likely
FOCUS = 8  # the last replies, by which a stretch is judged


class Stretch(NamedTuple):
    """A function or a paragraph of a file that a message shows."""

    view: Kept
    at: int
    number: int


class WorkingSet:
    """Proposes the task, the plan, the last failure, and the stretches of the files in play."""

    def __init__(self, inputs: FitInput, turns: Turns, run: AgentRun) -> None:
        self._inputs, self._turns, self._run = inputs, turns, run

    def candidates(self) -> Iterator[Candidate[Hashable]]:
        budget = self._inputs.budget
        for at, is_task in self._run.requests:
            if is_task:
                yield from self._binding(Kept("task", at), budget.share(TUNING.cut_message_share))
            elif at != self._inputs.latest:
                yield Candidate(("request", at), 0, TUNING.recent_turn, needs=self._turns.sizes(at, 2 * budget.brief))
        for at in self._run.plan:
            yield from self._binding(Kept("plan", self._run.call_of(at)), budget.share(TUNING.plan_share))
        if self._run.failure is not None:
            yield from self._binding(Kept("failure", self._run.failure), budget.share(TUNING.failure_share))
        if (given := self._run.given_file) is not None:
            yield from self._binding(self._view(given), budget.share(TUNING.given_file_share))
        for view, chance in self._run.views().items():
            yield from self._stretches(view, chance)

    def focus(self, at: int) -> Focus:
        """What a message is wanted for, if it has to be cut."""
        actions, message = self._run.actions, self._inputs.messages[at]
        is_result = message.role == "tool"
        has_id = is_result and any(tool.name.endswith(READ_RESULT) for tool in self._inputs.conversation.tools)
        result_id = message.digest[:ID_BYTES].hex() if has_id else ""
        weights = self._weights_of_failure if at == self._run.failure else self._weights
        focus = Focus(weights, id=result_id, is_result=is_result, is_reply=message.role == "assistant")
        view = self._run.view_in(at)
        if view is None:
            return focus
        later = self._run.after(view)
        repeated = {line.code.strip() for place in later[-VIEWS:] for line in lines_of(self._run.text_of(place))}
        replaced = [old for place in later for old in actions[place].replaced]
        return replace(focus, replaced=replaced, repeated=repeated, is_file=actions[view].kind == "view")

    @cached_property
    def _weights(self) -> dict[str, float]:
        """The words that a text is wanted by: those of the tasks, the last replies and the last failure."""
        failed = [] if self._run.failure is None else [self._run.failure]
        rising = [*self._run.tasks, *self._replies[:-1], self._inputs.latest, *failed, *self._replies[-1:]]
        return weights_of([self._inputs.messages[at] for at in rising])

    @cached_property
    def _weights_of_failure(self) -> dict[str, float]:
        """Of its many assertions, the one that the agent has turned to since. By its own words, all would be wanted."""
        since = [at for at in self._replies if at > (self._run.failure or 0)]
        return weights_of([self._inputs.messages[at] for at in since or self._run.tasks])

    @cached_property
    def _replies(self) -> list[int]:
        messages = self._inputs.messages
        return [at for at in range(self._run.start, len(messages)) if messages[at].role == "assistant"][-FOCUS:]

    def _view(self, at: int) -> Kept:
        return Kept("view", at, self._run.actions[at].paths[0] or None)

    def _binding(self, kept: Kept, most: int) -> Iterator[Candidate[Kept]]:
        for limit in gradually(self._inputs.budget.brief, most):
            needs = {} if kept.at == self._inputs.latest else self._turns.sizes(kept.at, limit)
            yield Candidate(kept, 0, self._inputs.budget.brief * 4 / limit, Priority.BINDING, needs)

    def _stretches(self, view: int, chance: float) -> Iterator[Candidate[Stretch]]:
        """Those of all files compete for the room, so that a long view of little use crowds out no other."""
        inputs, at = self._inputs, self._run.shown_in(view)
        if at == inputs.latest:
            return
        kept, needs = self._view(view), self._turns.needed_by(at)
        found = weighed(self._run.text_of(view), 4 * inputs.budget.brief, inputs.meter.text, self.focus(view))
        length = sum(tokens for _, tokens in found) or 1
        in_message = max((inputs.size(at) - self._turns.overhead(at)) / length, 1)  # a call's arguments are escaped
        for number, (score, tokens) in enumerate(found):
            if score:
                value = TUNING.stretch * chance * score**DAMPING
                yield Candidate(Stretch(kept, at, number), math.ceil(tokens * in_message), value, needs=needs)


def with_stretches(sizes: Sizes) -> Sizes:
    """Each message's size, with the room that its stretches have won."""
    won = Counter[Hashable]()
    for source, tokens in sizes.items():
        if isinstance(source, Stretch):
            won[source.at] += tokens
    return {source: tokens + won[source] for source, tokens in sizes.items()}


def working_set(sources: Iterable[Hashable]) -> tuple[Kept, ...]:
    kept = (source.view if isinstance(source, Stretch) else source for source in sources)
    return tuple(dict.fromkeys(source for source in kept if isinstance(source, Kept)))
