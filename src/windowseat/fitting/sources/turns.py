"""The chat's messages, each by its place. One is shown whole, or cut to the tokens that it was given.

A step is a user's message with its reply, or a later reply with the results of its calls. History is kept or
condensed in whole steps, and what a message needs is what keeps the roles in order.
"""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from statistics import median_low

from windowseat.fitting.plan import FitInput
from windowseat.packing import Candidate, Priority, Sizes, gradually
from windowseat.tuning import TUNING

MARK = 12  # tokens, for the line that says what was left out
SMALL_GAIN = 0.3  # of its limit. A message stays whole if a cut would save no more.


class Turns:
    """Proposes one request's messages."""

    def __init__(self, inputs: FitInput) -> None:
        self._inputs = inputs
        self._brief = inputs.budget.brief
        self._starts = [*inputs.conversation.steps, len(inputs.messages)]
        self.overhead = cache(self._overhead)

    def candidates(self, room_for_latest: int) -> Iterator[Candidate[int]]:
        steps = self._steps
        newest = next((step for step in steps if step != range(self._inputs.latest, self._inputs.latest + 1)), range(0))
        yield from self._latest(room_for_latest)
        if newest.stop > self._inputs.latest or self._could_fit(newest):
            yield from self._newest(newest)
        for age, step in enumerate(steps):
            if step.stop <= newest.start and self._could_fit(step):
                yield from self._older(step, age)

    def sizes(self, at: int, limit: int) -> Sizes:
        """What it takes to show the message with up to `limit` tokens of its text."""
        return self.needed_by(at) | {at: self._size(at, limit)}

    def needed_by(self, at: int, limit: int | None = None) -> Sizes:
        """The rest of its step, and both ends of its turn, each with up to `limit` tokens of its text."""
        limit = self._brief // 2 if limit is None else limit
        turns = self._inputs.conversation.turns
        next_turn = bisect_right(turns, at)
        last = turns[next_turn] - 1 if next_turn < len(turns) else at
        needs = Sizes({place: self._size(place, limit) for place in (*self.step(at), *self.step(last))})
        needs[turns[next_turn - 1]] = self._size(turns[next_turn - 1], self._brief)
        needs.pop(self._inputs.latest, None)
        return needs

    def step(self, at: int) -> range:
        following = bisect_right(self._starts, at)
        return range(self._starts[following - 1], self._starts[following])

    def usual_step(self) -> int:
        """The median tokens of a recent step."""
        steps = self._steps[: 2 * TUNING.recent_turns]
        return median_low(sum(self._inputs.size(at) for at in step) for step in steps)

    def first_kept(self, sizes: Sizes) -> int:
        """Where the unbroken run of chosen steps begins."""
        cut = self._starts[-2]
        while cut and all(at in sizes for at in self.step(cut - 1)):
            cut = self.step(cut - 1).start
        return cut

    def _latest(self, room: int) -> Iterator[Candidate[int]]:
        """The latest message is cut only if it is a paste that could never fit, or a refused one is joined to it."""
        inputs, at = self._inputs, self._inputs.latest
        message = inputs.messages[at]
        if inputs.size(at) <= room or not (inputs.budget.excerpts or message.last_from):
            yield Candidate(at, inputs.size(at), priority=Priority.REQUIRED)
            return
        uncut = self.overhead(at)
        if not inputs.budget.excerpts:  # what the user added to the refused message stays whole
            uncut = max(uncut, inputs.meter.message(replace(message, parts=message.parts[message.last_from :])))
        least = uncut + self._brief
        half = max(room // 2, least)
        yield Candidate(at, least, priority=Priority.REQUIRED)
        yield from (Candidate(at, tokens, priority=Priority.REPLY) for tokens in gradually(least, half))
        if inputs.budget.excerpts:
            yield from (Candidate(at, tokens, priority=Priority.NEWEST) for tokens in gradually(half, max(room, half)))

    def _newest(self, step: range) -> Iterator[Candidate[int]]:
        """The last reply or results. Their sizes take turns, so that many results share the room fairly."""
        inputs, most = self._inputs, self._inputs.budget.share(TUNING.cut_message_share)
        is_under_way = step.stop > inputs.latest  # the reply goes on from it
        needs = self.needed_by(step.start, limit=0) if step and not is_under_way else {}
        for at in (at for at in step if at != inputs.latest):
            is_paste = inputs.messages[at].role == "user" and inputs.size(at) > inputs.budget.span
            is_left_to_recall = is_paste and inputs.memories.recall_share > 0
            limits = [self._brief] if is_left_to_recall else [*gradually(MARK, most), inputs.size(at)]
            if is_under_way:
                yield Candidate(at, self._size(at, 0), priority=Priority.REQUIRED)
            for limit in limits:
                priority = Priority.REPLY if limit <= 2 * self._brief else Priority.NEWEST
                yield Candidate(at, self._size(at, limit), 1 / limit, priority, needs)

    def _older(self, step: range, age: int) -> Iterator[Candidate[int]]:
        """An older step, first in brief. A whole message is worth less the longer it is."""
        inputs = self._inputs
        value = min(TUNING.recent_turn * TUNING.recent_turns / age, 1) if age else 1
        if any(inputs.messages[at].calls for at in step):
            value *= TUNING.answered_step
        priority = Priority.NOTE if age == 1 else Priority.USEFUL  # an agent must see what led to its newest step
        for at in (at for at in step if at != inputs.latest):
            brief = 2 * self._brief if inputs.messages[at].role == "user" else self._brief
            needs = self.needed_by(at)
            yield Candidate(at, self._size(at, brief), value, priority, needs)
            if self._size(at, brief) < inputs.size(at):
                yield Candidate(at, inputs.size(at), value * brief / inputs.size(at), needs=needs)

    @cached_property
    def _steps(self) -> list[range]:
        """The steps that might be kept, newest first. No work is spent on older ones."""
        steps: list[range] = []
        end = len(self._inputs.messages)
        filled = 0
        while end and filled <= self._inputs.budget.span:
            steps.append(self.step(end - 1))
            filled += sum(min(self._inputs.size(at), self._brief // 2) for at in steps[-1])
            end = steps[-1].start
        return steps

    def _could_fit(self, step: range) -> bool:
        return sum(self._size(at, 0) for at in step) <= self._inputs.budget.span

    def _size(self, at: int, limit: int) -> int:
        """The tokens of a message with up to `limit` of its text."""
        messages, whole = self._inputs.messages, self._inputs.size(at)
        is_prefill = at == len(messages) - 1 and messages[at].role == "assistant"
        if is_prefill or whole <= limit:
            return whole
        cut = self.overhead(at) + MARK + limit
        return whole if whole - cut <= min(limit * SMALL_GAIN, self._brief) else cut

    def _overhead(self, at: int) -> int:
        """The tokens of a message that no cut can save."""
        message = self._inputs.messages[at]
        calls = tuple(replace(call, arguments={}) for call in message.calls)
        return self._inputs.meter.message(replace(message.with_text(""), calls=calls))
