"""A plan says what gives way. `FitInput` weighs plans for one request, and turns one into a prompt."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, count, pairwise
from statistics import median

from windowseat.conversation import Call, Conversation, Json, Message, Part, Prompt, Text, Tool
from windowseat.fitting.budget import LONG_REPLY, RECENT_TURNS, Budget
from windowseat.fitting.memories import Memories, MemoryLine, Passage, memory_block, recall_lines
from windowseat.fitting.notes_block import notes_block
from windowseat.notes import Note, RankedNotes
from windowseat.tokens import Meter

TOOL_BIAS = "Your own knowledge may be out of date. For anything current, call a tool instead of guessing."


@dataclass(frozen=True)
class Shortened:
    """Only what was cut. Call ids come from each request anew, since clients renumber them."""

    parts: tuple[Part, ...]
    arguments: tuple[Json, ...]
    size: int = field(compare=False)
    reason: str = field(compare=False)

    def applied_to(self, message: Message) -> Message:
        calls = tuple(map(Call.with_arguments, message.calls, self.arguments))
        return replace(message, parts=self.parts, calls=calls, reasoning="")


@dataclass(frozen=True)
class OmittedNotes:
    """What became of the notes that are not in the prompt."""

    retired: tuple[Note, ...] = ()
    left_out: int = 0
    rules: int = 0  # among those left out


@dataclass(frozen=True)
class Plan:
    """What a prompt keeps, condenses, shortens and recalls."""

    tier: str | None
    tools: tuple[Tool, ...]
    reserve: int
    cut: int = 0  # messages before it are condensed, but for the one that opened its turn
    notes: tuple[Note, ...] = ()
    shortened: Mapping[int, Shortened] = field(default_factory=dict)
    ranked: RankedNotes = field(default_factory=RankedNotes)  # what the notes are chosen from, while planning
    omitted: OmittedNotes = OmittedNotes()
    memory: tuple[MemoryLine, ...] = ()
    held: int = 0  # tokens kept free for recall
    growth: int = 0  # and for the next turns, of which recall may have a part meanwhile
    recalled: Mapping[int, tuple[Passage, ...]] = field(default_factory=dict)  # by the user message that they precede
    stages: tuple[str, ...] = ()


@dataclass(frozen=True)
class FitInput:
    """All that one request is fitted from."""

    conversation: Conversation
    budget: Budget
    meter: Meter
    memories: Memories = field(default_factory=Memories)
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

    @cached_property
    def has_long_replies(self) -> bool:
        """Then few turns fit, and each reading of one is costly."""
        turns = pairwise(self.conversation.turns[-RECENT_TURNS:])
        replies = [self.sizes[end - 1] for start, end in turns if end - start == 2]
        return self.memories.has_epochs and bool(replies) and median(replies) > LONG_REPLY

    @property
    def usual_message(self) -> int:
        """A guess, on the high side, at the size of the user's next message."""
        return min(max(self.sizes[at] for at in self.conversation.turns[-RECENT_TURNS:]) * 2, self.budget.span // 20)

    @cached_property
    def sizes(self) -> list[int]:
        return list(map(self.size, self.messages, count()))

    def size(self, message: Message, at: int) -> int:
        tokens = self.meter.message(message)
        if message.reasoning and (self.meter.reads_reasoning if at > self.latest else self.meter.reads_old_reasoning):
            tokens += self.meter.text(message.reasoning)
        return tokens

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
        memory, notes = self.meter.text(memory_block(plan.memory)), self.meter.text(notes_block(plan.notes))
        joint = 2 if system else self.meter.message_frame
        opener = self.opener(plan.cut)
        turns = self._tokens_before[-1] - self._tokens_before[plan.cut] + (opener < plan.cut) * self.sizes[opener]
        for at, short in plan.shortened.items():
            if self.is_kept(plan, at):
                turns -= self.sizes[at] - short.size
        return {
            "system": self.meter.message(system) if system else 0,
            "memory": memory and memory + joint,
            "notes": notes and notes + joint,
            "tools": self.meter.tools(plan.tools),
            "turns": turns + self.meter.prompt_frame + self.budget.drift,
            "recall": plan.held + sum(map(self.recall_size, plan.recalled.values())),
        }

    def recall_block(self, passages: Sequence[Passage]) -> str:
        return "".join(self._recall_lines(passages))

    def recall_size(self, passages: Sequence[Passage]) -> int:
        """Line by line, since each line's count is cached and no block comes twice."""
        return sum(map(self.meter.text, self._recall_lines(passages)))

    def _recall_lines(self, passages: Sequence[Passage]) -> list[str]:
        return recall_lines(passages, with_lead=not self.conversation.tools)  # a call may be the right reply

    def spare(self, plan: Plan) -> int:
        """Negative when the plan does not fit."""
        free = self.budget.headroom + max(plan.growth - plan.held, 0)
        return self.budget.room(plan.reserve) - free - sum(self.usage(plan).values())

    def prompt(self, plan: Plan) -> Prompt:
        system = _extended(_extended(self._system(plan), memory_block(plan.memory)), notes_block(plan.notes))
        turns = (self._turn(plan, at) for at in self.kept(plan))
        return Prompt((system, *turns) if system else tuple(turns), plan.tools)

    def _turn(self, plan: Plan, at: int) -> Message:
        message = plan.shortened[at].applied_to(self.messages[at]) if at in plan.shortened else self.messages[at]
        if at not in plan.recalled:
            return message
        return replace(message, parts=(Text(self.recall_block(plan.recalled[at])), *message.parts))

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
