"""A plan says what gives way, and `FitInput.render` writes it out as labelled pieces.

The prompt, its tokens by part, and what the inspector shows are all views of those pieces.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from windowseat.conversation import Call, Conversation, Json, Message, Part, Prompt, Text, Tool
from windowseat.evidence import Memories, Quote
from windowseat.fitting.budget import Budget
from windowseat.fitting.notes_block import notes_block
from windowseat.fitting.quoting import Recalled, memory_block
from windowseat.notes import Note
from windowseat.tokens import Meter
from windowseat.tuning import TUNING

TOOL_BIAS = "Your own knowledge may be out of date. For anything current, call a tool instead of guessing."
SYSTEM = -1  # the system message's place, before the chat's first
JOINT = 2  # tokens, for the blank line between two pieces

Origin = Literal["tool_bias", "memory", "notes", "moved", "recall"]


@dataclass(frozen=True)
class Shortened:
    """What is left of a message that was cut. It has no call ids, since clients renumber them."""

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


class Slot(NamedTuple):
    """The history of the blocks that have had one label."""

    value: str
    age: int  # turns since it changed
    is_volatile: bool = False


@dataclass(frozen=True)
class Motion:
    """What a request's system text was, for the next one to be compared with. It is stored, so texts go by hashes."""

    opening: str = ""
    turn: int = 0
    slots: Mapping[str, Slot] = field(default_factory=dict)
    places: tuple[tuple[int, str], ...] = ()  # of the system messages in mid-chat
    floating: tuple[str, ...] = ()  # those of them that change their place or their words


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
    timeline_choice: TimelineChoice = TimelineChoice()  # at its full size
    memory: tuple[Quote, ...] = ()  # what this prompt holds of it
    recalled: Mapping[int, Recalled] = field(default_factory=dict)  # by the user message that it precedes
    is_compacted: bool = False  # something gave way, if only the tools or the timeline
    fallback: str = ""  # the warning, if a bug made this a plain fit


class Piece(NamedTuple):
    """A text that is added to the message at some place."""

    origin: Origin
    at: int
    parts: tuple[Text, ...]
    tokens: int


class Rendered(NamedTuple):
    """One message of a prompt: its own words with their tokens, and the pieces around them."""

    at: int
    own: Message
    tokens: int
    before: Sequence[Piece] = ()
    after: Sequence[Piece] = ()

    @property
    def message(self) -> Message:
        if not (self.before or self.after):
            return self.own  # which has its text and digest cached
        before = (part for piece in self.before for part in piece.parts)
        after = (part for piece in self.after for part in piece.parts)
        return replace(self.own, parts=(*before, *self.own.parts, *after))


@dataclass(frozen=True)
class FitInput:
    """All that one request is fitted from. A message goes by its place in the conversation, called `at`."""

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
    rewinds: bool = True  # whether the server can cut its cache back. If not, recalled text stays for the epoch.
    _sizes: dict[int, int] = field(default_factory=dict, init=False, compare=False)

    # The conversation

    @property
    def messages(self) -> tuple[Message, ...]:
        return self.conversation.messages

    @property
    def latest(self) -> int:
        """The user's latest message."""
        return self.conversation.turns[-1]

    @property
    def usual_message(self) -> int:
        """A guess, on the high side, at the size of the user's next message."""
        longest = max(map(self.size, self.conversation.turns[-TUNING.recent_turns :]))
        return min(2 * longest, self.budget.span // 12)

    def opener(self, at: int) -> int:
        """The user message that opened the turn which holds `at`."""
        return self.conversation.turns[bisect_right(self.conversation.turns, at) - 1]

    def sources(self, places: Iterable[int]) -> list[int]:
        """The numbers of these messages in the caller's list."""
        return [source for at in places for source in self.messages[at].sources]

    def size(self, at: int) -> int:
        """A message's tokens. It is counted only when asked for, since most turns need only the newest few."""
        if at not in self._sizes:
            self._sizes[at] = self.size_of(self.messages[at], at)
        return self._sizes[at]

    def size_of(self, message: Message, at: int) -> int:
        tokens = self.meter.message(message)
        if message.reasoning and (self.meter.reads_reasoning if at > self.latest else self.meter.reads_old_reasoning):
            tokens += self.meter.text(message.reasoning)
        return tokens

    # What a plan keeps of it

    def untouched(self) -> Plan:
        """The plan in which nothing gives way, and nothing is remembered."""
        tiers = self.budget.tiers(self.conversation.tiers)
        return Plan(tiers[0] if tiers else None, self.conversation.tools, self.budget.reserve)

    def kept(self, plan: Plan) -> list[int]:
        """The places of the messages in its prompt, in order."""
        before_cut = {*plan.earlier, self.opener(plan.cut)} - {plan.cut}
        return [*sorted(before_cut), *range(plan.cut, len(self.messages))]

    def shown(self, plan: Plan, at: int) -> Message:
        return plan.shortened[at].applied_to(self.messages[at]) if at in plan.shortened else self.messages[at]

    def shown_size(self, plan: Plan, at: int) -> int:
        return plan.shortened[at].size if at in plan.shortened else self.size(at)

    # The renderer

    def render(self, plan: Plan) -> list[Rendered]:
        """The prompt's messages, in order."""
        before, after = defaultdict(list), defaultdict(list)
        for piece in self._pieces(plan):
            if piece.origin in ("moved", "recall"):
                before[piece.at].append(piece)
            else:
                after[piece.at].append(piece)
        rendered = [
            Rendered(at, self.shown(plan, at), self.shown_size(plan, at), before[at], after[at])
            for at in self.kept(plan)
        ]
        system = self._system(plan)
        if system or after[SYSTEM]:
            own = system or Message("system")
            rendered.insert(0, Rendered(SYSTEM, own, self._system_size(plan), after=after[SYSTEM]))
        return rendered

    def _pieces(self, plan: Plan) -> Iterator[Piece]:
        """All that a prompt holds beside the caller's messages and tools."""
        count = self.meter.text
        # Notes on tools follow the task: a tool's result is untrusted, and models obey the system message most.
        notes_at = self.kept(plan)[0] if any(note.speaker == "tool" for note in plan.notes) else SYSTEM
        blocks: list[tuple[Origin, int, str]] = [
            ("tool_bias", SYSTEM, TOOL_BIAS if self.tool_bias and plan.tools else ""),
            ("memory", SYSTEM, memory_block(plan.memory)),
            ("notes", notes_at, notes_block(plan.notes)),
        ]
        has_system = bool(plan.tier or self.conversation.system)
        for origin, at, text in blocks:
            if text and at == SYSTEM and not has_system:
                yield Piece(origin, at, (Text(text),), count(text) + self.meter.message_frame)
                has_system = True
            elif text:
                yield Piece(origin, at, (Text(f"\n\n{text}"),), count(text) + JOINT)
        for moved in self.moved:
            parts = Text(moved.text.strip("\n"), aside=True), Text("\n\n")
            yield Piece("moved", self.latest, parts, count(moved.text) + JOINT)
        for at, recalled in plan.recalled.items():
            yield self._recall(recalled, at)

    def _recall(self, recalled: Recalled, at: int) -> Piece:
        """It is counted line by line, since each line's count is cached and no block comes twice."""
        lines = recalled.lines(with_lead=not (self.conversation.tools or self.is_script))  # a call may be the reply
        return Piece("recall", at, (Text("".join(lines)),), sum(map(self.meter.text, lines)))

    def _system(self, plan: Plan) -> Message | None:
        """The system prompt as its authors wrote it."""
        system = self.conversation.system
        if not plan.tier:
            return system
        tier = Message.of("system", self.conversation.tiers[plan.tier])
        return Message.joined([tier, system]) if system else tier

    def _system_size(self, plan: Plan) -> int:
        system = self._system(plan)
        return self.meter.message(system) if system else 0

    # Views of what it writes

    def prompt(self, plan: Plan) -> Prompt:
        return Prompt(tuple(rendered.message for rendered in self.render(plan)), plan.tools)

    def usage(self, plan: Plan) -> dict[str, int]:
        """The prompt's tokens, by the parts that the report names."""
        turns = sum(self.shown_size(plan, at) for at in self.kept(plan))
        usage = {
            "system": self._system_size(plan),
            "memory": 0,
            "notes": 0,
            "tools": self.meter.tools(plan.tools),
            "turns": turns + self.meter.prompt_frame + self.budget.drift,
            "recall": 0,
        }
        for piece in self._pieces(plan):
            usage[piece.origin if piece.origin in usage else "system"] += piece.tokens
        return usage

    def tokens(self, plan: Plan) -> int:
        return sum(self.usage(plan).values())

    def spare(self, plan: Plan) -> int:
        """The tokens that a plan leaves free. Negative when it does not fit."""
        return self.budget.room(plan.reserve) - self.budget.headroom - self.tokens(plan)

    def recall_size(self, recalled: Recalled) -> int:
        return self._recall(recalled, self.latest).tokens
