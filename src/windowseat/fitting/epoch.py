"""An epoch is a plan that is reused from turn to turn, so that the server's cache stays valid."""

from dataclasses import dataclass, replace
from itertools import takewhile

from windowseat.conversation import Conversation, Prompt, Tool
from windowseat.fitting import tools
from windowseat.fitting.budget import Budget
from windowseat.fitting.plan import Desk, Plan
from windowseat.fitting.stages import give_way
from windowseat.tokens import Counting, Meter


@dataclass(frozen=True)
class Epoch:
    number: int
    reason: str  # why it began
    plan: Plan
    length: int  # how many messages it has seen
    window: int
    instructions: str
    offered: tuple[Tool, ...]
    drift: int
    announced: bool = True  # false until a request has reported its beginning

    def unannounced(self) -> "Epoch":
        return replace(self, announced=False)


@dataclass(frozen=True)
class Fitting:
    desk: Desk
    epoch: Epoch
    began: bool  # whether this request began its epoch

    @property
    def prompt(self) -> Prompt:
        return self.desk.prompt(self.epoch.plan)

    @property
    def tokens(self) -> int:
        return sum(self.desk.usage(self.epoch.plan).values())

    def measured(self, tokens: int, counting: Counting) -> "Fitting":
        """The same fitting, now known to cost `tokens`."""
        drift = self.desk.budget.drift + tokens - self.tokens
        budget, meter = replace(self.desk.budget, drift=drift), replace(self.desk.meter, counting=counting)
        return Fitting(replace(self.desk, budget=budget, meter=meter), replace(self.epoch, drift=drift), self.began)


def fit_conversation(
    conversation: Conversation, budget: Budget, meter: Meter, *, tool_bias: bool = False, epoch: Epoch | None = None
) -> Fitting:
    """`epoch` must come from a conversation that this one continues."""
    desk = Desk(conversation, budget, meter, tool_bias)
    if epoch is None:
        return _fitting(desk, give_way(desk), 1, "first request", began=True)
    reason = _outside_change(desk, epoch)
    plan = replace(epoch.plan, reserve=budget.reserve)
    if reason or plan.cut not in conversation.steps or desk.spare(plan) < 0:
        plan = give_way(desk)
        reason = reason or (None if _front(plan, epoch.length) == _front(epoch.plan, epoch.length) else "compaction")
    if reason:
        return _fitting(desk, plan, epoch.number + 1, reason, began=True)
    return _fitting(desk, plan, epoch.number, epoch.reason, began=not epoch.announced)


def _fitting(desk: Desk, plan: Plan, number: int, reason: str, began: bool) -> Fitting:
    length, budget = len(desk.messages), desk.budget
    instructions = _instructions(desk.conversation, length)
    epoch = Epoch(number, reason, plan, length, budget.window, instructions, desk.conversation.tools, budget.drift)
    return Fitting(desk, epoch, began)


def _outside_change(desk: Desk, epoch: Epoch) -> str | None:
    conversation = desk.conversation
    if desk.budget.window != epoch.window:
        return f"the window changed from {epoch.window}"
    if (instructions := _instructions(conversation, epoch.length)) != epoch.instructions:
        same = takewhile(lambda pair: pair[0] == pair[1], zip(instructions, epoch.instructions, strict=False))
        return f"the system prompt changed at character {len(list(same))}"
    if conversation.tools != epoch.offered:
        return "the caller's tools changed"
    left_out = {tool.name for tool in conversation.tools} - {tool.name for tool in epoch.plan.tools}
    if left_out and (needed := tools.asked_for(conversation) & left_out):
        return f"the tool {min(needed)} is needed"
    return None


def _instructions(conversation: Conversation, length: int) -> str:
    """All that the caller said as the system, with the place of each later message."""
    asides = (
        f"\n{at}: {aside}" for at, message in enumerate(conversation.messages[:length]) for aside in message.asides
    )
    return "".join([*conversation.tiers.values(), conversation.system.text if conversation.system else "", *asides])


def _front(plan: Plan, length: int) -> object:
    shortened = {at: short for at, short in plan.shortened.items() if at < length}
    return plan.tier, plan.tools, plan.cut, plan.notes, shortened
