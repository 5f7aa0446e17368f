"""An epoch is a plan that is reused from turn to turn, so that the server's cache stays valid."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile

from windowseat.conversation import Conversation, Prompt, Tool
from windowseat.errors import ContextOverflow, WindowseatError, log_bug
from windowseat.evidence import Memories
from windowseat.fitting.compaction import Compaction, with_every_turn
from windowseat.fitting.cutting import EXCERPTED
from windowseat.fitting.motion import Motion
from windowseat.fitting.plain import plain_plan
from windowseat.fitting.plan import FitInput, Plan
from windowseat.fitting.sources import recall, timeline, tools
from windowseat.notes.source import names
from windowseat.tokens import Counting
from windowseat.tuning import TUNING

NAMES_CHECKED = 20
FEW_UNREAD = 500  # messages, whose notes take about a second


@dataclass(frozen=True)
class Epoch:
    """A plan, and what it was made for."""

    number: int
    reason: str  # why it began
    plan: Plan
    length: int  # how many messages it has seen
    window: int
    instructions: str
    asides: tuple[tuple[int, str], ...]  # the system messages in its history
    offered: str  # a hash of the caller's tools
    revision: object
    room_for_recall: int
    drift: int
    unread: int  # how many of the condensed messages awaited their vectors
    announced: bool = True  # false until a request has reported its beginning
    motion: Motion | None = None

    def in_advance(self) -> "Epoch":
        """For an epoch that was planned around a stand-in for the next message."""
        return replace(self, length=self.length - 1, announced=False)


@dataclass(frozen=True)
class Fitting:
    """One request's inputs, and the epoch whose plan it follows."""

    inputs: FitInput
    epoch: Epoch
    began: bool  # whether this request began its epoch

    @property
    def prompt(self) -> Prompt:
        return self.inputs.prompt(self.epoch.plan)

    @property
    def tokens(self) -> int:
        return sum(self.inputs.usage(self.epoch.plan).values())

    def measured(self, tokens: int, counting: Counting) -> "Fitting":
        """The same fitting, now known to cost `tokens`."""
        drift = self.inputs.budget.drift + tokens - self.tokens
        return Fitting(self.inputs.with_drift(drift, counting), replace(self.epoch, drift=drift), self.began)


def fit_conversation(inputs: FitInput, epoch: Epoch | None = None) -> Fitting:
    """`epoch` must come from a conversation that this one continues."""
    try:
        return _fit(inputs, epoch)
    except WindowseatError:
        raise
    except Exception as error:
        plan = plain_plan(inputs, log_bug(error, "this request got a plain fit, without notes, facts or recall"))
        return _begin(inputs, plan, epoch.number + 1 if epoch else 1, "a plain fit")


def _fit(inputs: FitInput, epoch: Epoch | None) -> Fitting:
    if epoch is None:
        return _begin(inputs, _afresh(inputs), 1, "first request")
    if reason := _outside_change(inputs, epoch):
        return _begin(inputs, _afresh(inputs), epoch.number + 1, reason)
    carried = replace(epoch.plan, reserve=inputs.budget.reserve, recalled=recall.carried(inputs, epoch.plan))
    in_tool_loop = inputs.latest < epoch.length
    for_recall = 0 if in_tool_loop else int(epoch.room_for_recall * TUNING.recall_kept_free)
    if inputs.conversation.is_step(carried.cut) and recall.has_room(inputs, carried, for_recall):
        plan = carried if in_tool_loop else recall.with_recall(inputs, carried)
    else:
        plan = _afresh(inputs, carried)
        if _prefix(plan, epoch.length) != _prefix(carried, epoch.length):  # with the same prefix, the epoch goes on
            return _begin(inputs, plan, epoch.number + 1, "compaction")
    seen = replace(epoch, plan=plan, length=_length(inputs, plan), asides=_asides(inputs), motion=inputs.motion)
    return Fitting(inputs, replace(seen, announced=True), began=not epoch.announced)


def _afresh(inputs: FitInput, last: Plan | None = None) -> Plan:
    """A new plan, with this message's recall."""
    return recall.with_recall(inputs, _new_prefix(inputs, last))


def _new_prefix(inputs: FitInput, last: Plan | None) -> Plan:
    choice = timeline.choose(inputs)
    memory = timeline.quotes_of(timeline.chosen_by(choice, inputs.memories.timeline))
    whole = replace(inputs.untouched(), timeline=choice, memory=memory)
    if recall.has_room(inputs, whole, recall.allowance(inputs)):
        return whole
    if leaner := with_every_turn(inputs, choice):
        return leaner
    if not inputs.memories.has_epochs and (replayed := _replay_last_compaction(inputs, whole)):
        return replayed
    return Compaction(inputs, choice, last=last).plan()


def _replay_last_compaction(inputs: FitInput, whole: Plan) -> Plan | None:
    """Its plan, if that still serves. Where no epoch is kept, compactions fall where the chat alone decides."""
    usage, budget = inputs.usage(whole), inputs.budget
    free = budget.room(whole.reserve) - usage["system"] - min(usage["tools"], budget.share(TUNING.tools_share))
    growth = int(free * (1 - TUNING.most_filled))
    end, grown = 1, 0  # how long the chat was at the last such place, and its tokens since
    for at, following in enumerate([*inputs.messages[1:], None]):
        grown += inputs.sizes[at]
        ends_a_request = inputs.messages[at].role != "assistant" and (not following or following.role == "assistant")
        if grown > growth and ends_a_request:
            end, grown = at + 1, 0
    with suppress(ContextOverflow):
        plan = Compaction(inputs.until(end), whole.timeline, growth).plan()
        is_enough = end >= len(inputs.messages) or not (_lacks_named_code(inputs, plan) or _missing_tools(inputs, plan))
        if is_enough and inputs.spare(replace(plan, reserve=whole.reserve)) >= 0:
            return replace(plan, reserve=whole.reserve)
    return None


def _length(inputs: FitInput, plan: Plan) -> int:
    """A reply after the latest message comes back changed: continued, or joined with the next speaker's."""
    later = range(inputs.latest + 1, len(inputs.messages))
    lasts = plan.cut > inputs.latest or any(inputs.messages[at].calls or at in plan.shortened for at in later)
    return len(inputs.messages) if lasts else inputs.latest + 1


def _hashed(offered: tuple[Tool, ...]) -> str:
    return hashlib.sha256(json.dumps([tool.wire for tool in offered], sort_keys=True, default=str).encode()).hexdigest()


def _begin(inputs: FitInput, plan: Plan, number: int, reason: str) -> Fitting:
    epoch = Epoch(
        number,
        reason,
        plan,
        length=_length(inputs, plan),
        window=inputs.budget.window,
        instructions=_instructions(inputs.conversation),
        asides=_asides(inputs),
        offered=_hashed(inputs.conversation.tools),
        revision=inputs.memories.revision,
        room_for_recall=0 if plan.fallback else min(recall.allowance(inputs), inputs.spare(replace(plan, recalled={}))),
        drift=inputs.budget.drift,
        unread=_unread(inputs, plan),
        motion=inputs.motion,
    )
    return Fitting(inputs, epoch, began=True)


def _outside_change(inputs: FitInput, epoch: Epoch) -> str | None:
    conversation = inputs.conversation
    if epoch.plan.fallback:
        return "the last fit was a plain one"
    if inputs.budget.window != epoch.window:
        return f"the window changed from {epoch.window}"
    if (instructions := _instructions(conversation)) != epoch.instructions:
        same = takewhile(lambda pair: pair[0] == pair[1], zip(instructions, epoch.instructions, strict=False))
        return f"the system prompt changed at character {len(list(same))}"
    now, last_turn = set(_asides(inputs)), inputs.opener(epoch.length - 1)
    if set(epoch.asides) - now or any(at < last_turn for at, _ in now - set(epoch.asides)):
        return "a system message in mid-chat moved or changed"
    if any(at < inputs.latest and short.reason == EXCERPTED for at, short in epoch.plan.shortened.items()):
        return "an excerpt has served its question"
    if inputs.latest >= epoch.length and _lacks_named_code(inputs, epoch.plan):
        return "the latest message names code that was left out"
    if reason := _change_of_memory(inputs.memories, epoch):
        return reason
    if epoch.unread and _has_time_for_notes(inputs, epoch) and not _unread(inputs, epoch.plan):
        return "the history has been read in full"
    if _hashed(conversation.tools) != epoch.offered:
        return "the caller's tools changed"
    if needed := _missing_tools(inputs, epoch.plan):
        return f"the tool {min(needed)} is needed"
    return None


def _missing_tools(inputs: FitInput, plan: Plan) -> set[str]:
    left_out = {tool.name for tool in inputs.conversation.tools} - {tool.name for tool in plan.tools}
    return left_out and tools.asked_for(inputs.conversation) & left_out


def _has_time_for_notes(inputs: FitInput, epoch: Epoch) -> bool:
    """An agent leaves no idle time, and a user should not wait while a long history's notes are taken again."""
    return inputs.is_idle or (epoch.unread <= FEW_UNREAD and not epoch.plan.working_set)


def _unread(inputs: FitInput, plan: Plan) -> int:
    return sum(at < plan.cut for at in inputs.memories.for_notes.unread)


def _change_of_memory(memories: Memories, epoch: Epoch) -> str | None:
    """News can wait for the next epoch, unless it is a pin, or is about something that this prompt shows."""
    if memories.revision != epoch.revision:
        return "a memory was corrected or forgotten"
    shown = {quote.key: quote for quote in epoch.plan.memory}
    concerned = [c for c in memories.timeline if c.is_required or c.quotes[0].key in shown]
    if any(c.is_required and shown.get(c.quotes[0].key) != c.quotes[0] for c in concerned):
        return "a memory was pinned"
    offered = {quote.key for candidate in concerned for quote in candidate.whole}
    missing = [quote for candidate in concerned for quote in candidate.whole if quote.key not in shown]
    elsewhere = memories.for_notes.later_elsewhere
    has_news = any(set(elsewhere(note.text)) - set(note.later) for note in epoch.plan.notes)
    if has_news or shown.keys() - offered or not all(map(memories.is_of_this_chat, missing)):
        return "a memory has changed"
    return None


def _lacks_named_code(inputs: FitInput, plan: Plan) -> bool:
    """A model can call a tool again, but cannot ask for more of a file that the user gave it."""
    given = [at for at in plan.shortened if at < inputs.latest and inputs.messages[at].role == "user"]
    wanted = names(inputs.messages[inputs.latest].own_text) if given else ()
    return any(
        f" {name}(" in inputs.messages[at].text and f" {name}(" not in inputs.shown(plan, at).text
        for at in given
        for name in wanted[:NAMES_CHECKED]
    )


def _instructions(conversation: Conversation) -> str:
    return "".join([*conversation.tiers.values(), conversation.system.text if conversation.system else ""])


def _asides(inputs: FitInput) -> tuple[tuple[int, str], ...]:
    """Those of the latest turn may leave with it, as recalled text does."""
    return tuple((at, aside) for at, aside in inputs.conversation.asides if at < inputs.latest)


def _prefix(plan: Plan, length: int) -> object:
    shortened = {at: short for at, short in plan.shortened.items() if at < length}
    recalled = {at: found for at, found in plan.recalled.items() if at < length}
    return plan.tier, plan.tools, plan.memory, plan.cut, plan.earlier, plan.notes, shortened, recalled
