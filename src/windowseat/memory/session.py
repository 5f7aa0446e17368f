"""Where the current session of a chat begins, by `idle_reset` and `max_messages`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from windowseat.conversation import Conversation
from windowseat.memory.tree import MessageTree
from windowseat.settings import Policy


@dataclass(frozen=True)
class Session:
    """The part of a chat that counts as going on."""

    conversation: Conversation
    links: Sequence[bytes]  # one for each of its messages
    trimmed: Sequence[bytes]  # of this session, but the client no longer sends them
    closed: Sequence[bytes]  # before this session


def session_of(tree: MessageTree, conversation: Conversation, links: list[bytes], policy: Policy) -> Session:
    """The rules apply to the whole chat, however much of it the client sends."""
    whole = tree.with_trimmed(conversation, links)
    if len(whole) == len(links) and not (policy.idle_reset or policy.max_messages):
        return Session(conversation, links, (), ())
    seen = tree.messages
    sent = set(links)
    openers = {links[at] for at in conversation.turns}
    turns = [at for at, link in enumerate(whole) if (link in openers if link in sent else seen[link].role == "user")]
    times = [seen[link].time for link in whole if link in seen] if policy.idle_reset else []
    gap = _last_gap(turns[conversation.first_sent + 1 :], times, policy.idle_reset)
    start, reason = _start(len(whole), turns, policy, gap)
    closed = sum(link in sent for link in whole[:start])
    opening = next(at for at in conversation.turns if at >= closed)
    trimmed = [link for link in whole[start:] if link not in sent]
    return Session(conversation.since(opening, reason), links[opening:], trimmed, [*whole[:start], *links[:opening]])


def in_session(conversation: Conversation, policy: Policy) -> Conversation:
    """For when the messages' times are not at hand."""
    return conversation.since(*_start(len(conversation.messages), conversation.turns, policy, 0))


def _last_gap(turns: Sequence[int], times: Sequence[float], seconds: float) -> int:
    """A message that was edited later counts as no newer than the one after it."""
    steady = list(accumulate(reversed(times), min))[::-1]
    return max((at for at in turns if at < len(steady) and steady[at] - steady[at - 1] >= seconds), default=0)


def _start(length: int, turns: Sequence[int], policy: Policy, gap: int) -> tuple[int, str]:
    if policy.max_messages and (excess := length - gap - policy.max_messages) > 0:
        batch = max(policy.max_messages // 4, 1)  # one message at a time would move the prefix on every turn
        least = gap + math.ceil(excess / batch) * batch
        start = next((at for at in turns if at >= least), turns[-1])
        return start, f"a chat holds at most {policy.max_messages} messages"
    return gap, "the chat was idle, and started afresh"
