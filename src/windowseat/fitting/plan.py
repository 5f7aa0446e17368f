"""A plan says what gives way. A desk weighs plans for one request, and turns one into a prompt."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate

from windowseat.conversation import Conversation, Message, Prompt, Text, Tool
from windowseat.fitting.budget import RECENT_TURNS, Budget
from windowseat.fitting.standing import standing_block
from windowseat.memory import Note, Notebook
from windowseat.tokens import Meter

TOOL_BIAS = "Your own knowledge may be out of date. For anything current, call a tool instead of guessing."


@dataclass(frozen=True)
class Shortened:
    message: Message
    reason: str = field(compare=False)


@dataclass(frozen=True)
class Plan:
    tier: str | None
    tools: tuple[Tool, ...]
    reserve: int
    cut: int = 0  # messages before it are condensed, but for the one that opened its turn
    notes: tuple[Note, ...] = ()
    shortened: Mapping[int, Shortened] = field(default_factory=dict)
    notebook: Notebook = field(default_factory=Notebook)  # all that the notes were chosen from
    stages: tuple[str, ...] = ()


@dataclass(frozen=True)
class Desk:
    conversation: Conversation
    budget: Budget
    meter: Meter
    tool_bias: bool = False

    @property
    def messages(self) -> tuple[Message, ...]:
        return self.conversation.messages

    @property
    def latest(self) -> int:
        return self.conversation.turns[-1]

    @property
    def recent(self) -> int:
        return self.conversation.turns[-RECENT_TURNS:][0]

    @property
    def usual_message(self) -> int:
        """A guess, on the high side, at the size of the user's next message."""
        return min(max(self.sizes[at] for at in self.conversation.turns[-RECENT_TURNS:]) * 2, self.budget.window // 20)

    @cached_property
    def sizes(self) -> list[int]:
        sizes = [self.meter.message(message) for message in self.messages]
        for at in range(self.latest, len(sizes)):  # templates drop the reasoning of earlier turns
            sizes[at] += self.meter.text(self.messages[at].reasoning)
        return sizes

    @cached_property
    def _tokens_before(self) -> list[int]:
        return [0, *accumulate(self.sizes)]

    def untouched(self) -> Plan:
        tiers = self.budget.tiers(self.conversation.tiers)
        return Plan(tiers[0] if tiers else None, self.conversation.tools, self.budget.reserve)

    def opener(self, at: int) -> int:
        """The user message that opened the turn which holds `at`."""
        return self.conversation.turns[bisect_right(self.conversation.turns, at) - 1]

    def kept(self, plan: Plan) -> Iterator[int]:
        if self.opener(plan.cut) < plan.cut:
            yield self.opener(plan.cut)
        yield from range(plan.cut, len(self.messages))

    def is_kept(self, plan: Plan, at: int) -> bool:
        return at >= plan.cut or at == self.opener(plan.cut)

    def usage(self, plan: Plan) -> dict[str, int]:
        system = self._system(plan)
        notes = self.meter.text(standing_block(plan.notes))
        opener = self.opener(plan.cut)
        turns = self._tokens_before[-1] - self._tokens_before[plan.cut] + (opener < plan.cut) * self.sizes[opener]
        for at, short in plan.shortened.items():
            if self.is_kept(plan, at):
                turns -= self.meter.message(self.messages[at]) - self.meter.message(short.message)
        return {
            "system": self.meter.message(system) if system else 0,
            "notes": notes and notes + (2 if system else self.meter.message_frame),
            "tools": self.meter.tools(plan.tools),
            "turns": turns + self.meter.prompt_frame + self.budget.drift,
        }

    def spare(self, plan: Plan) -> int:
        """Negative when the plan does not fit."""
        return self.budget.window - plan.reserve - self.budget.headroom - sum(self.usage(plan).values())

    def prompt(self, plan: Plan) -> Prompt:
        system = _extended(self._system(plan), standing_block(plan.notes))
        turns = (plan.shortened[at].message if at in plan.shortened else self.messages[at] for at in self.kept(plan))
        return Prompt((system, *turns) if system else tuple(turns), plan.tools)

    def _system(self, plan: Plan) -> Message | None:
        system = self.conversation.system
        if plan.tier:
            tier = Message.of("system", self.conversation.tiers[plan.tier])
            system = Message.joined([tier, system]) if system else tier
        return _extended(system, TOOL_BIAS if self.tool_bias and plan.tools else "")


def _extended(system: Message | None, text: str) -> Message | None:
    if not text:
        return system
    return replace(system, parts=(*system.parts, Text(f"\n\n{text}"))) if system else Message.of("system", text)
