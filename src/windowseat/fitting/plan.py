"""A plan says what gives way. `FitInput` weighs plans for one request, and turns one into a prompt."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Literal

from windowseat.conversation import Call, Conversation, Json, Message, Part, Prompt, Text, Tool
from windowseat.evidence import Memories, Quote
from windowseat.fitting.budget import Budget
from windowseat.fitting.motion import Motion
from windowseat.fitting.notes_block import notes_block
from windowseat.fitting.quoting import Recalled, memory_block
from windowseat.notes import Note
from windowseat.tokens import Counting, Meter
from windowseat.tuning import TUNING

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
class Kept:
    """A message of an agent's working set, and why it is one."""

    kind: Literal["task", "plan", "failure", "view"]
    at: int
    path: str | None = None


@dataclass(frozen=True)
class TimelineChoice:
    """The choice of memories that a new chat begins with, which the next choice builds on."""

    room: int = 0
    chosen: tuple[tuple[str, int], ...] = ()  # the key of each one's first quote
    newest: int = 0  # the highest number among those offered, chosen or not
    checksum: int = 0  # of them all


@dataclass(frozen=True)
class Plan:
    """What a prompt keeps, condenses, shortens and recalls."""

    tier: str | None
    tools: tuple[Tool, ...]
    reserve: int
    cut: int = 0  # messages before it are condensed, but for the one that opened its turn
    earlier: tuple[int, ...] = ()  # and for these, which hold an agent's working set
    working_set: tuple[Kept, ...] = ()
    notes: tuple[Note, ...] = ()
    shortened: Mapping[int, Shortened] = field(default_factory=dict)
    omitted: OmittedNotes = OmittedNotes()
    timeline: TimelineChoice = TimelineChoice()  # at its full size
    memory: tuple[Quote, ...] = ()  # what this prompt holds of it
    recalled: Mapping[int, Recalled] = field(default_factory=dict)  # by the user message that it precedes
    is_compacted: bool = False
    fallback: str = ""  # the warning, if a bug made this a plain fit

    @property
    def has_notes_on_tools(self) -> bool:
        """Then the notes follow the task: a tool's result is untrusted, and models obey the system message most."""
        return any(note.speaker == "tool" for note in self.notes)


@dataclass(frozen=True)
class FitInput:
    """All that one request is fitted from."""

    conversation: Conversation
    budget: Budget
    meter: Meter
    memories: Memories = field(default_factory=Memories)
    tool_bias: bool = False
    moved: tuple[Message, ...] = ()  # system text that was taken out of the conversation, to ride at the back
    motion: Motion | None = None
    last_timeline: TimelineChoice = TimelineChoice()  # what this model was last shown, in any chat
    is_idle: bool = False  # whether nobody waits for this fitting
    is_script: bool = False  # the prompt is written as a story's named lines, where an instruction has no place

    @property
    def messages(self) -> tuple[Message, ...]:
        return self.conversation.messages

    @property
    def latest(self) -> int:
        return self.conversation.turns[-1]

    @property
    def recent(self) -> int:
        return self.conversation.turns[-TUNING.recent_turns :][0]

    @property
    def usual_message(self) -> int:
        """A guess, on the high side, at the size of the user's next message."""
        return min(
            max(self.sizes[at] for at in self.conversation.turns[-TUNING.recent_turns :]) * 2, self.budget.span // 12
        )

    @cached_property
    def sizes(self) -> list[int]:
        frame, count = self.meter.message_frame, self.meter.text
        return [frame + count(m.text) if m.is_plain else self.size(m, at) for at, m in enumerate(self.messages)]

    def size(self, message: Message, at: int) -> int:
        tokens = self.meter.message(message)
        if message.reasoning and (self.meter.reads_reasoning if at > self.latest else self.meter.reads_old_reasoning):
            tokens += self.meter.text(message.reasoning)
        return tokens

    @cached_property
    def _tokens_before(self) -> list[int]:
        return [0, *accumulate(self.sizes)]

    def with_drift(self, drift: int, counting: Counting) -> "FitInput":
        inputs = replace(self, budget=replace(self.budget, drift=drift), meter=replace(self.meter, counting=counting))
        vars(inputs).update(sizes=self.sizes, _tokens_before=self._tokens_before)  # a long history is not counted again
        return inputs

    def until(self, end: int) -> "FitInput":
        """The request as it was when the chat had only its first `end` messages."""
        inputs = replace(self, conversation=replace(self.conversation, messages=self.messages[:end]))
        vars(inputs).update(sizes=self.sizes[:end])
        return inputs

    def untouched(self) -> Plan:
        tiers = self.budget.tiers(self.conversation.tiers)
        return Plan(tiers[0] if tiers else None, self.conversation.tools, self.budget.reserve)

    def opener(self, at: int) -> int:
        """The user message that opened the turn which holds `at`."""
        return self.conversation.turns[bisect_right(self.conversation.turns, at) - 1]

    def kept(self, plan: Plan) -> Iterator[int]:
        yield from self._before_cut(plan)
        yield from range(plan.cut, len(self.messages))

    def _before_cut(self, plan: Plan) -> list[int]:
        return sorted({*plan.earlier, self.opener(plan.cut)} - {plan.cut})

    def is_kept(self, plan: Plan, at: int) -> bool:
        return at >= plan.cut or at == self.opener(plan.cut) or at in plan.earlier

    def usage(self, plan: Plan) -> dict[str, int]:
        system = self._system(plan)
        memory, notes = self.meter.text(memory_block(plan.memory)), self.meter.text(notes_block(plan.notes))
        joint = 2 if system else self.meter.message_frame
        turns = self._tokens_before[-1] - self._tokens_before[plan.cut]
        turns += sum(self.sizes[at] for at in self._before_cut(plan))
        for at, short in plan.shortened.items():
            if self.is_kept(plan, at):
                turns -= self.sizes[at] - short.size
        return {
            "system": (self.meter.message(system) if system else 0)
            + sum(self.meter.text(m.text) + 2 for m in self.moved),
            "memory": memory and memory + joint,
            "notes": notes and notes + joint,
            "tools": self.meter.tools(plan.tools),
            "turns": turns + self.meter.prompt_frame + self.budget.drift,
            "recall": sum(map(self.recall_size, plan.recalled.values())),
        }

    def recall_block(self, recalled: Recalled) -> str:
        return "".join(self._recall_lines(recalled))

    def recall_size(self, recalled: Recalled) -> int:
        """Line by line, since each line's count is cached and no block comes twice."""
        return sum(map(self.meter.text, self._recall_lines(recalled)))

    def _recall_lines(self, recalled: Recalled) -> list[str]:
        return recalled.lines(with_lead=not (self.conversation.tools or self.is_script))  # a call may be the reply

    def spare(self, plan: Plan) -> int:
        """Negative when the plan does not fit."""
        return self.budget.room(plan.reserve) - self.budget.headroom - sum(self.usage(plan).values())

    def prompt(self, plan: Plan) -> Prompt:
        system, notes = _extended(self._system(plan), memory_block(plan.memory)), notes_block(plan.notes)
        turns = [self._turn(plan, at) for at in self.kept(plan)]
        if plan.has_notes_on_tools:
            turns[0] = replace(turns[0], parts=(*turns[0].parts, Text(f"\n\n{notes}")))
        else:
            system = _extended(system, notes)
        return Prompt((system, *turns) if system else tuple(turns), plan.tools)

    def shown(self, plan: Plan, at: int) -> Message:
        return plan.shortened[at].applied_to(self.messages[at]) if at in plan.shortened else self.messages[at]

    def shown_size(self, plan: Plan, at: int) -> int:
        return plan.shortened[at].size if at in plan.shortened else self.sizes[at]

    def _turn(self, plan: Plan, at: int) -> Message:
        message = self.shown(plan, at)
        before: list[Part] = []
        for moved in self.moved if at == self.latest else ():
            before += [Text(moved.text.strip("\n"), aside=True), Text("\n\n")]
        if at in plan.recalled:
            before.append(Text(self.recall_block(plan.recalled[at])))
        return replace(message, parts=(*before, *message.parts)) if before else message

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
