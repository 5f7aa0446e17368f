"""An epoch is a plan that is reused from turn to turn, so that the server's cache stays valid."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

from windowseat.conversation import Conversation, Prompt
from windowseat.errors import WindowseatError, log_bug
from windowseat.evidence import Memories
from windowseat.fitting.compaction import new_plan, what_is_missing
from windowseat.fitting.cutting import EXCERPTED
from windowseat.fitting.plain import plain_plan
from windowseat.fitting.plan import FitInput, Motion, Plan
from windowseat.fitting.quoting import Recalled
from windowseat.fitting.sources import recall
from windowseat.tokens import Counting
from windowseat.tuning import TUNING

FEW_MESSAGES = 500  # messages, whose notes take about a second


@dataclass(frozen=True)
class Epoch:
    """A plan, and what it was made for."""

    number: int
    reason: str  # why it began
    plan: Plan
    length: int  # how many messages it has seen
    window: int
    system_text: str
    asides: tuple[tuple[int, str], ...]  # the system messages in its history
    tools_hash: str
    revision: object
    room_for_recall: int
    drift: int
    without_vectors: int  # how many of the condensed messages awaited their vectors
    condensed_tokens: int  # the tokens before the turn of its cut, so that later turns need not count them again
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

    @cached_property
    def tokens(self) -> int:
        return self.inputs.tokens(self.epoch.plan)

    @property
    def original_tokens(self) -> int:
        """Those of the request as it came."""
        since_cut = replace(self.inputs.untouched(), cut=self.inputs.opener(self.epoch.plan.cut))
        return self.epoch.condensed_tokens + self.inputs.tokens(since_cut)

    @property
    def recalled(self) -> Recalled:
        """What was recalled for the latest message."""
        return self.epoch.plan.recalled.get(self.inputs.latest, Recalled())

    def measured(self, tokens: int, counting: Counting) -> "Fitting":
        """The same fitting, now known to cost `tokens`."""
        drift = self.inputs.budget.drift + tokens - self.tokens
        budget, meter = replace(self.inputs.budget, drift=drift), replace(self.inputs.meter, counting=counting)
        return Fitting(replace(self.inputs, budget=budget, meter=meter), replace(self.epoch, drift=drift), self.began)


def fit_conversation(inputs: FitInput, epoch: Epoch | None = None) -> Fitting:
    """Goes on with `epoch`, or begins another. It must come from a conversation that this one continues."""
    try:
        return _fit(inputs, epoch)
    except WindowseatError:
        raise
    except Exception as error:
        plan = plain_plan(inputs, log_bug(error, "this request got a plain fit, without notes, facts or recall"))
        return _begin(inputs, plan, epoch, "a plain fit")


def _fit(inputs: FitInput, epoch: Epoch | None) -> Fitting:
    """Keeps the epoch's plan while nothing outside has changed and it fits."""
    if epoch is None:
        return _begin(inputs, new_plan(inputs), None, "first request")
    if reason := _outside_change(inputs, epoch):
        return _begin(inputs, new_plan(inputs), epoch, reason)
    carried = replace(epoch.plan, reserve=inputs.budget.reserve, recalled=recall.carried(inputs, epoch.plan))
    has_seen_latest = inputs.latest < epoch.length  # a step of a tool loop, or a second try
    for_recall = 0 if has_seen_latest else int(epoch.room_for_recall * TUNING.recall_kept_free)
    if inputs.conversation.is_step(carried.cut) and recall.has_room(inputs, carried, for_recall):
        plan = carried if has_seen_latest else recall.with_recall(inputs, carried)
    else:
        plan = new_plan(inputs, carried)
        if _prefix(plan, epoch.length) != _prefix(carried, epoch.length):  # with the same prefix, the epoch goes on
            return _begin(inputs, plan, epoch, "compaction")
    seen = replace(epoch, plan=plan, length=_length(inputs, plan), asides=_asides(inputs), motion=inputs.motion)
    return Fitting(inputs, replace(seen, announced=True), began=not epoch.announced)


def _begin(inputs: FitInput, plan: Plan, last: Epoch | None, reason: str) -> Fitting:
    epoch = Epoch(
        last.number + 1 if last else 1,
        reason,
        plan,
        length=_length(inputs, plan),
        window=inputs.budget.window,
        system_text=_system_text(inputs.conversation),
        asides=_asides(inputs),
        tools_hash=_hash_of_tools(inputs.conversation),
        revision=inputs.memories.revision,
        room_for_recall=0 if plan.fallback else min(recall.allowance(inputs), inputs.spare(replace(plan, recalled={}))),
        drift=inputs.budget.drift,
        without_vectors=_without_vectors(inputs, plan),
        condensed_tokens=sum(map(inputs.size, range(inputs.opener(plan.cut)))),
        motion=inputs.motion,
    )
    return Fitting(inputs, epoch, began=True)


def _outside_change(inputs: FitInput, epoch: Epoch) -> str | None:
    """Why the epoch must end, whether or not its plan still fits."""
    if epoch.plan.fallback:
        return "the last fit was a plain one"
    if inputs.budget.window != epoch.window:
        return f"the window changed from {epoch.window}"
    if (system_text := _system_text(inputs.conversation)) != epoch.system_text:
        same = takewhile(lambda pair: pair[0] == pair[1], zip(system_text, epoch.system_text, strict=False))
        return f"the system prompt changed at character {len(list(same))}"
    now, then = set(_asides(inputs)), set(epoch.asides)
    if then - now or any(at < inputs.opener(epoch.length - 1) for at, _ in now - then):
        return "a system message in mid-chat moved or changed"
    if any(at < inputs.latest and short.reason == EXCERPTED for at, short in epoch.plan.shortened.items()):
        return "an excerpt has served its question"
    if reason := _change_of_memory(inputs.memories, epoch):
        return reason
    # An agent leaves no idle time, and a user should not wait while a long history's notes are taken again.
    has_time = inputs.is_idle or (epoch.without_vectors <= FEW_MESSAGES and not epoch.plan.working_set)
    if epoch.without_vectors and has_time and not _without_vectors(inputs, epoch.plan):
        return "the history has been read in full"
    if _hash_of_tools(inputs.conversation) != epoch.tools_hash:
        return "the caller's tools changed"
    return what_is_missing(inputs, epoch.plan, epoch.length)


def _change_of_memory(memories: Memories, epoch: Epoch) -> str | None:
    """News can wait for the next epoch, unless it is a pin, or is about something that this prompt shows."""
    if memories.revision != epoch.revision:
        was_unreachable = None in (memories.revision, epoch.revision)
        return "memory was out of reach" if was_unreachable else "a memory was corrected or forgotten"
    shown = {quote.key: quote for quote in epoch.plan.memory}
    pins = (evidence.quotes[0] for evidence in memories.timeline if evidence.is_required)
    if any(shown.get(pin.key) != pin for pin in pins):
        return "a memory was pinned"
    concerned = (evidence for evidence in memories.timeline if evidence.quotes[0].key in shown)
    offered = {quote.key: quote for evidence in concerned for quote in evidence.whole}
    is_linked_anew = any(key not in shown and not memories.is_of_this_chat(offered[key]) for key in offered)
    elsewhere = memories.for_notes.later_elsewhere
    is_note_outdated = any(set(elsewhere(note.text)) - set(note.later) for note in epoch.plan.notes)
    if is_linked_anew or is_note_outdated or shown.keys() - offered.keys():
        return "a memory has changed"
    return None


def _length(inputs: FitInput, plan: Plan) -> int:
    """How many messages the next request will resend as they are.

    A reply after the latest message comes back changed: continued, or joined with the next speaker's.
    """
    later = range(inputs.latest + 1, len(inputs.messages))
    lasts = plan.cut > inputs.latest or any(inputs.messages[at].calls or at in plan.shortened for at in later)
    return len(inputs.messages) if lasts else inputs.latest + 1


def _hash_of_tools(conversation: Conversation) -> str:
    text = json.dumps([tool.wire for tool in conversation.tools], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()


def _without_vectors(inputs: FitInput, plan: Plan) -> int:
    return sum(at < plan.cut for at in inputs.memories.for_notes.without_vectors)


def _system_text(conversation: Conversation) -> str:
    return "".join([*conversation.tiers.values(), conversation.system.text if conversation.system else ""])


def _asides(inputs: FitInput) -> tuple[tuple[int, str], ...]:
    """The system messages in the history. Those of the latest turn may leave with it, as recalled text does."""
    return tuple((at, aside) for at, aside in inputs.conversation.asides if at < inputs.latest)


def _prefix(plan: Plan, length: int) -> object:
    """All that a plan decides about the first `length` messages of its prompt."""
    shortened = {at: short for at, short in plan.shortened.items() if at < length}
    recalled = {at: found for at, found in plan.recalled.items() if at < length}
    return plan.tier, plan.tools, plan.memory, plan.cut, plan.earlier, plan.notes, shortened, recalled
